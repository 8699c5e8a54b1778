package redact

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// BareMask stands in for a secret where brackets have a meaning, as in YAML.
const BareMask = "REDACTED"

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"(?:\s*:)?`)
	xmlMarkup  = regexp.MustCompile(`(?s)<!\[CDATA\[.*?\]\]>|<!--.*?-->|<[^<>"']*(?:(?:"[^"]*"|'[^']*')[^<>"']*)*>`)
	xmlValue   = regexp.MustCompile(`([\w:.-]+)(\s*=\s*)("[^"]*"|'[^']*')`)
	yamlKey    = regexp.MustCompile(`^[\s-]*[\w./-]+:(?:\s|$)`)
)

// JSON hides the secrets in the values of JSON text, or of lines of it, which stays valid. Keys are treated as names.
func (s *Set) JSON(text []byte) []byte {
	valid := func(text []byte) bool { return json.Valid(bytes.TrimPrefix(text, []byte("\ufeff"))) }
	if valid(text) {
		return s.validJSON(text)
	}
	var out, plain []byte
	for line := range bytes.Lines(text) {
		if !valid(line) {
			plain = append(plain, line...)
			continue
		}
		out, plain = append(append(out, s.String(string(plain))...), s.validJSON(line)...), nil
	}
	return append(out, s.String(string(plain))...)
}

func (s *Set) validJSON(text []byte) []byte {
	var out []byte
	from := 0
	for _, at := range jsonString.FindAllIndex(text, -1) {
		out = append(out, s.jsonNumbers(text[from:at[0]])...)
		out, from = append(out, s.jsonString(text[at[0]:at[1]])...), at[1]
	}
	return append(out, s.jsonNumbers(text[from:])...)
}

// jsonNumbers hides the numbers that are secrets in what lies between two strings.
func (s *Set) jsonNumbers(text []byte) []byte {
	inNumber := func(at int) bool {
		return at >= 0 && at < len(text) && strings.IndexByte("0123456789.-+eE", text[at]) >= 0
	}
	spans := slices.DeleteFunc(s.find(text), func(hidden span) bool {
		return !json.Valid(text[hidden.start:hidden.end]) || inNumber(hidden.start-1) || inNumber(hidden.end)
	})
	return appendMasked(nil, text, spans, 0, len(text), strconv.Quote(Mask))
}

func (s *Set) jsonString(token []byte) []byte {
	end, hide := bytes.LastIndexByte(token, '"')+1, s.String
	if end < len(token) {
		hide = s.Name
	}
	var value string
	_ = json.Unmarshal(token[:end], &value) // the text is valid
	hidden := hide(value)
	if hidden == value {
		return token
	}
	quoted, _ := json.Marshal(hidden) // a string cannot fail
	return append(quoted, token[end:]...)
}

// XML hides the secrets in the text and the attribute values of XML, and leaves its markup.
// The attributes by which JUnit identifies and counts tests are treated as names.
func (s *Set) XML(text []byte) []byte {
	var out []byte
	from := 0
	for _, at := range xmlMarkup.FindAllIndex(text, -1) {
		out = append(out, strings.ReplaceAll(s.String(string(text[from:at[0]])), "]]>", "]]&gt;")...)
		out, from = append(out, s.markup(string(text[at[0]:at[1]]))...), at[1]
	}
	return append(out, s.String(string(text[from:]))...)
}

func (s *Set) markup(markup string) string {
	if body, ok := strings.CutPrefix(markup, "<![CDATA["); ok {
		// The mask's bracket must not help to end the section.
		return "<![CDATA[" + strings.ReplaceAll(s.String(strings.TrimSuffix(body, "]]>")), "]]>", "]] >") + "]]>"
	}
	if body, ok := strings.CutPrefix(markup, "<!--"); ok {
		return "<!--" + s.String(strings.TrimSuffix(body, "-->")) + "-->"
	}
	return xmlValue.ReplaceAllStringFunc(markup, func(attribute string) string {
		parts, hide := xmlValue.FindStringSubmatch(attribute), s.String
		switch parts[1] {
		case "name", "classname", "package", "file", "status", "result", "time", "timestamp", "tests", "failures", "errors", "skipped",
			"encoding", "version":
			hide = s.Name
		}
		quote, value := parts[3][:1], parts[3][1:len(parts[3])-1]
		return parts[1] + parts[2] + quote + hide(value) + quote
	})
}

// YAML hides the secrets in YAML with BareMask, which is legal in every kind of scalar. Keys are treated as names.
func (s *Set) YAML(text []byte) []byte {
	spans := s.find(text)
	values := spans[:0]
	for _, hidden := range spans {
		start := bytes.LastIndexByte(text[:hidden.start], '\n') + 1
		key := yamlKey.Find(text[start:min(len(text), start+256)])
		if secret := string(text[hidden.start:hidden.end]); hidden.end-start >= len(key) || s.Name(secret) != secret {
			values = append(values, hidden)
		}
	}
	return appendMasked(nil, text, values, 0, len(text), BareMask)
}

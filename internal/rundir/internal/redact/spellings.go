package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shortest is the length below which hiding a value would spoil more than it protects.
const shortest = 6

// spellings returns the forms in which secret may turn up. None spans lines,
// so a stream never has to hold a complete line back.
func spellings(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if ordinary(trimmed) {
		return nil
	}
	quoted := strconv.Quote(trimmed)
	inJSON, _ := json.Marshal(trimmed) // a string cannot fail
	inHex := hex.EncodeToString([]byte(trimmed))
	escaped := []string{
		trimmed, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(trimmed), url.PathEscape(trimmed), strings.ReplaceAll(url.QueryEscape(trimmed), "+", "%20"),
		url.User(trimmed).String(), html.EscapeString(trimmed),
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(trimmed),
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace(trimmed),
		strings.ReplaceAll(trimmed, "'", `'\''`), strings.ReplaceAll(trimmed, "'", `'"'"'`),
		inHex, strings.ToUpper(inHex),
	}
	var forms []string
	for _, form := range slices.Concat(escaped, inBase64(trimmed), inBase64(secret)) {
		for line := range strings.Lines(form) {
			if line = strings.TrimSpace(line); !ordinary(line) && !isArmour(line) {
				forms = append(forms, line)
			}
		}
	}
	return forms
}

// inBase64 returns secret encoded alone, also as base64(1) wraps it, and the
// part of its encoding that stays the same at each offset in a longer text.
func inBase64(secret string) (forms []string) {
	const wrap = 76
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, alone := range []string{secret, secret + "\n"} {
			encoded := encoding.EncodeToString([]byte(alone))
			forms = append(forms, encoded, strings.TrimRight(encoded, "="))
			for line := range slices.Chunk([]byte(encoded), wrap) {
				// The short end of an encoded PEM block is that of any certificate too.
				if len(line) == wrap || !strings.Contains(secret, pemEnd) {
					forms = append(forms, string(line))
				}
			}
		}
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			forms = append(forms, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	return forms
}

func isArmour(line string) bool {
	return strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----") && strings.Count(line, "-----") == 2
}

// ordinary reports whether value is a setting or a placeholder rather than a secret.
func ordinary(value string) bool {
	if len(value) < shortest || strings.Contains(Mask, value) {
		return true
	}
	if _, err := time.ParseDuration(value); err == nil {
		return true
	}
	switch strings.ToLower(value) {
	case "enabled", "disabled", "enable", "disable", "default", "required", "optional", "always", "unused", "undefined",
		"secret", "secrets", "password", "example", "kubetest", "kubernetes", "kube-system", "localhost", "cluster",
		"passed", "failed", "skipped", "running", "include", "environment":
		return true
	}
	return false
}

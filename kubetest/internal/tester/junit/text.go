package junit

import (
	"bufio"
	"encoding/xml"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubetest/kubetest/internal/plaintext"
)

// standIns is the first of 32 noncharacters, which carry the control characters through the XML decoder.
const standIns = 0xfdd0

// characterReference matches what follows the & of one.
var characterReference = regexp.MustCompile(`^#(?:x([0-9a-fA-F]+)|([0-9]+));`)

func withoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func newDecoder(file io.Reader) *xml.Decoder {
	text := bufio.NewReader(withoutBOM(file))
	d := xml.NewDecoder(&lenientReader{text: text})
	d.CharsetReader = func(label string, current io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return current, nil // it has been decoded, or the label could not have been read
		}
		decoded, err := charset.NewReaderLabel(label, text)
		return &lenientReader{text: bufio.NewReader(decoded)}, err
	}
	return d
}

// lenientReader replaces the characters that XML forbids, and the references to them, since tools copy their
// tests' colours and backspaces into reports. It takes one character at a time, so the rest can change its encoding.
type lenientReader struct {
	text    *bufio.Reader
	pending []byte
	space   [4]byte
}

func (l *lenientReader) ReadByte() (byte, error) {
	if len(l.pending) == 0 {
		r, _, err := l.text.ReadRune()
		if err != nil {
			return 0, err
		}
		if r == '&' {
			r = l.forbiddenReference()
		}
		l.pending = append(l.space[:0], string(permitted(r))...)
	}
	b := l.pending[0]
	l.pending = l.pending[1:]
	return b, nil
}

func (l *lenientReader) Read(p []byte) (n int, err error) {
	for ; n < len(p); n++ {
		if p[n], err = l.ReadByte(); err != nil {
			break
		}
	}
	return n, err
}

// forbiddenReference takes the rest of a reference to a forbidden character, and returns that. For any other it returns &.
func (l *lenientReader) forbiddenReference() rune {
	ahead, _ := l.text.Peek(len("#x0010FFFF;")) // less at the end of the file
	m := characterReference.FindSubmatch(ahead)
	if m == nil {
		return '&'
	}
	number, err := strconv.ParseInt(string(m[1]), 16, 32)
	if m[1] == nil {
		number, err = strconv.ParseInt(string(m[2]), 10, 32)
	}
	if err != nil || permitted(rune(number)) == rune(number) {
		return '&'
	}
	_, _ = l.text.Discard(len(m[0])) // it is in the buffer
	return rune(number)
}

func permitted(r rune) rune {
	switch {
	case r < ' ' && r != '\t' && r != '\n' && r != '\r':
		return standIns + r
	case r >= 0xd800 && r <= 0xdfff || r == 0xfffe || r == 0xffff || r > 0x10ffff:
		return '\uFFFD'
	}
	return r
}

// plain returns a text of a report without its colours, and with other control characters spelled out.
func plain(text string) string {
	restore := func(r rune) rune {
		if r >= standIns && r < standIns+' ' {
			return r - standIns
		}
		return r
	}
	return strings.TrimSpace(plaintext.Clean(strings.Map(restore, text)))
}

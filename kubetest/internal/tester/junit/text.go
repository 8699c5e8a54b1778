package junit

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubetest/kubetest/internal/plaintext"
)

// headBytes is how far into a file its declaration and its root must begin.
const headBytes = 8 << 10

var (
	declared = regexp.MustCompile(`^<\?xml[^>]*encoding=["']([^"']+)`)
	// suspect matches the characters that XML forbids, and each reference that may stand for one.
	suspect = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]|&#x?[0-9a-fA-F]{1,8};`)
)

// legible returns XML as UTF-8, with the characters that XML forbids spelled
// out: tools copy their tests' colours and backspaces into their reports.
func legible(r io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(r, headBytes)
	head, _ := buffered.Peek(headBytes) // a short file is all head
	charset := unicode.UTF8
	if m := declared.FindSubmatch(head); m != nil && !bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) {
		if named, err := htmlindex.Get(string(m[1])); err == nil {
			charset = named
		}
	}
	return transform.NewReader(buffered, transform.Chain(unicode.BOMOverride(charset.NewDecoder()), speller{}))
}

type speller struct{ transform.NopResetter }

func (speller) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const growth, longestReference = 4, 12
	if read = len(src); read*growth > len(dst) {
		read, err = len(dst)/growth, transform.ErrShortDst
	} else if !atEOF {
		err = transform.ErrShortSrc
	}
	if err != nil { // more follows, so the cut must not fall within a reference or a character
		if at := bytes.LastIndexAny(src[:read], "&;"); at >= 0 && src[at] == '&' && read-at < longestReference {
			read = at
		}
		for read > 0 && read < len(src) && src[read]&0xc0 == 0x80 {
			read--
		}
	}
	if read == len(src) {
		err = nil
	}
	return copy(dst, suspect.ReplaceAllFunc(src[:read], spell)), read, err
}

func spell(match []byte) []byte {
	r := []rune(string(match))[0]
	if digits, isReference := strings.CutPrefix(strings.TrimSuffix(string(match), ";"), "&#"); isReference {
		base := 10
		if digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		number, _ := strconv.ParseInt(digits, base, 32)
		r = rune(number)
	}
	switch {
	case r < ' ' && r != '\t' && r != '\n' && r != '\r':
		return fmt.Appendf(nil, `\x%02x`, r)
	case r >= 0xd800 && r <= 0xdfff || r == 0xfffe || r == 0xffff || r > 0x10ffff:
		return []byte("\uFFFD")
	}
	return match
}

// plain returns a text of a report without its colours.
func plain(text string) string {
	return strings.TrimSpace(plaintext.Clean(strings.ReplaceAll(text, `\x1b`, "\x1b")))
}

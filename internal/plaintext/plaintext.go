// Package plaintext makes arbitrary bytes fit to show to a person, and shortens them.
package plaintext

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// terminalEscape matches control sequences (colours, cursor moves) and operating system commands (titles, links).
var terminalEscape = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)`)

// Clean returns s as valid UTF-8 that is also legal in XML and harmless on a
// terminal. It drops terminal escapes and spells out the other control
// characters, such as `\x00`; tabs and line ends stay, the latter as "\n".
func Clean(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || IsControl(r) }) {
		return s
	}
	s = strings.ReplaceAll(terminalEscape.ReplaceAllString(s, ""), "\r\n", "\n")
	var b strings.Builder
	for _, r := range s { // an invalid byte comes as U+FFFD
		switch {
		case r == '\r':
			b.WriteByte('\n')
		case !IsControl(r):
			b.WriteRune(r)
		case r < 0x100:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// IsControl reports whether Clean would replace r: a control character other
// than tab and newline, one that reorders text, or one that XML forbids.
func IsControl(r rune) bool {
	if r < 0x7f {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return unicode.IsControl(r) || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 || r == 0xfffe || r == 0xffff
}

// Line is Clean for a place that has room for one line only.
func Line(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Clean(s), "\n", " "), "\t", " ")
}

// ciCommand begins a command to GitHub Actions, Azure Pipelines or TeamCity.
var ciCommand = regexp.MustCompile(`(##(?:vso|teamcity)?)(\[)|(?m)^([ \t]*:)(:)`)

// Inert returns s with a space inside the start of each command to a CI system, so that a job's log shows it as text.
func Inert(s string) string {
	if !strings.Contains(s, "##") && !strings.Contains(s, "::") {
		return s
	}
	return ciCommand.ReplaceAllString(s, "$1$3 $2$4")
}

// FirstLine returns the first line of s that is not blank.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return strings.TrimSpace(line)
}

const cut = "[...]"

// Tail shortens s to at most limit bytes by cutting off its beginning.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return cut + suffix(s, limit-len(cut))
}

// Ends shortens s to at most limit bytes by cutting out its middle.
func Ends(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	half := max(0, limit-len(cut)) / 2
	return prefix(s, half) + cut + suffix(s, half)
}

func prefix(s string, n int) string {
	for i := 1; i < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); i++ {
		n--
	}
	return s[:n]
}

func suffix(s string, n int) string {
	s = s[len(s)-max(0, n):]
	for i := 1; i < utf8.UTFMax && s != "" && !utf8.RuneStart(s[0]); i++ {
		s = s[1:]
	}
	return s
}

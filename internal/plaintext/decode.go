package plaintext

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// Decode returns the text of a file that a person saved: UTF-8 or UTF-16
// with a byte order mark, which is dropped, and UTF-8 or Windows-1252 without.
func Decode(data []byte) (string, error) {
	// The library judges by the first kilobyte and not by the last character, so it is shown the part that tells.
	from := max(0, bytes.IndexFunc(data, func(r rune) bool { return r >= utf8.RuneSelf }))
	encoding, _, _ := charset.DetermineEncoding(append(bytes.Clone(data[from:min(len(data), from+1024)]), '\n'), "text/plain")
	text, err := encoding.NewDecoder().Bytes(data)
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

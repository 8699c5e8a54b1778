package plaintext

import (
	"bytes"
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file in UTF-8, or in UTF-16 with a byte order mark. It drops the mark.
func Decode(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", 1+bytes.Count(text, []byte("\n")))
	}
	return string(text), nil
}

package ginkgo

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	// keptBytes is how much of each end of a long JSON string is kept.
	keptBytes = 64 << 10
	// longestEscape is the length of \uXXXX.
	longestEscape = 6
	omission      = `\n[...]\n`
)

// clipper passes JSON on with the middle of each long string left out.
type clipper struct {
	in       *bufio.Reader
	out      bytes.Buffer
	inString bool
	err      error
}

func clipStrings(r io.Reader) io.Reader { return &clipper{in: bufio.NewReaderSize(r, keptBytes)} }

func (c *clipper) Read(p []byte) (int, error) {
	for c.out.Len() < min(len(p), keptBytes) && c.err == nil {
		if c.inString {
			c.copyString()
			continue
		}
		chunk, quote := c.next()
		c.out.Write(chunk)
		c.inString = quote
	}
	if c.out.Len() == 0 {
		return 0, c.err
	}
	return c.out.Read(p)
}

// next returns the input up to and including a quote, or a bufferful without one.
func (c *clipper) next() (chunk []byte, quote bool) {
	chunk, err := c.in.ReadSlice('"')
	if !errors.Is(err, bufio.ErrBufferFull) {
		c.err = err
	}
	return chunk, err == nil
}

func (c *clipper) copyString() {
	start, cut, escaped := c.out.Len(), false, false
	var tail []byte
	for c.inString && c.err == nil {
		chunk, quote := c.next()
		if quote {
			c.inString, escaped = endsInEscape(chunk[:len(chunk)-1], escaped), false
		} else {
			escaped = endsInEscape(chunk, escaped)
		}
		room := min(len(chunk), keptBytes-(c.out.Len()-start))
		c.out.Write(chunk[:room])
		tail = append(tail, chunk[room:]...)
		if len(tail) > 2*keptBytes {
			tail, cut = append(tail[:0], tail[len(tail)-keptBytes:]...), true
		}
	}
	if cut && !c.inString {
		c.out.Truncate(start + lastBreak(c.out.Bytes()[start:]))
		c.out.WriteString(omission)
		tail = tail[firstBreak(tail):]
	}
	c.out.Write(tail)
}

// endsInEscape reports whether the byte after text is escaped, given whether its first is.
func endsInEscape(text []byte, escaped bool) bool {
	slashes := len(text) - len(bytes.TrimRight(text, `\`))
	return (slashes%2 == 1) != (escaped && slashes == len(text))
}

// A break is a place to cut that is inside no escape and, if possible, inside
// no word, since redaction would not recognise half of a secret.
func lastBreak(head []byte) int {
	if i := bytes.LastIndexByte(head, ' '); i >= 0 {
		return i
	}
	for i := len(head); i >= longestEscape; i-- {
		if bytes.IndexByte(head[i-longestEscape:i], '\\') < 0 {
			return i
		}
	}
	return 0
}

func firstBreak(tail []byte) int {
	if i := bytes.IndexByte(tail, ' '); i >= 0 {
		return i + 1
	}
	for i := longestEscape; i < len(tail); i++ {
		if bytes.IndexByte(tail[i-longestEscape:i], '\\') < 0 {
			return i
		}
	}
	return len(tail) - 1 // the closing quote
}

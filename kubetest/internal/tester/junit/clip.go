package junit

import (
	"bufio"
	"unicode/utf8"
)

// keptBytes is how much is kept of each text, attribute value and CDATA section.
const keptBytes = 64 << 10

type place int

const (
	inText place = iota
	inTag
	inValue
	inCDATA
	inComment
)

// clipper passes XML on without the ends of long texts, which encoding/xml would hold whole.
type clipper struct {
	in       *bufio.Reader
	place    place
	quote    byte
	length   int // of the current text
	inEntity bool
	dropping bool
}

func (c *clipper) Read(p []byte) (int, error) {
	for n := range p {
		b, err := c.ReadByte()
		if err != nil {
			return n, err
		}
		p[n] = b
	}
	return len(p), nil
}

func (c *clipper) ReadByte() (byte, error) {
	for {
		b, err := c.in.ReadByte()
		if err != nil {
			return 0, err
		}
		if next := c.after(b); next != c.place {
			c.place, c.length, c.inEntity, c.dropping = next, 0, false, false
			return b, nil
		}
		c.length++
		if c.length > keptBytes && c.place != inTag && utf8.RuneStart(b) && !c.inEntity {
			c.dropping = true
		}
		if !c.dropping {
			c.inEntity = (b == '&' || c.inEntity && b != ';') && (c.place == inText || c.place == inValue)
			return b, nil
		}
	}
}

// after returns where the input stands after b. The ends of CDATA sections and comments count as tags.
func (c *clipper) after(b byte) place {
	switch {
	case c.place == inText && b == '<' && c.follows("![CDATA["):
		return inCDATA
	case c.place == inText && b == '<' && c.follows("!--"):
		return inComment
	case c.place == inTag && b == '>':
		return inText
	case c.place == inTag && (b == '"' || b == '\''):
		c.quote = b
		return inValue
	case c.place == inText && b == '<', c.place == inValue && b == c.quote,
		c.place == inCDATA && b == ']' && c.follows("]>"), c.place == inComment && b == '-' && c.follows("->"):
		return inTag
	}
	return c.place
}

func (c *clipper) follows(text string) bool {
	next, _ := c.in.Peek(len(text))
	return string(next) == text
}

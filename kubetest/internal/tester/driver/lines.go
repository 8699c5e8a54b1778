package driver

import "bytes"

// maxLine is the most that Lines holds of one line.
const maxLine = 16 << 10

// Lines is a writer that calls Take for each line, with its end. A longer line
// than 16 KiB comes in pieces, of which only the first begins.
type Lines struct {
	Take func(piece []byte, begins bool)
	// Break, if not zero, is a byte that begins a line wherever it stands, unless that is after Escape.
	Break, Escape byte

	held      []byte
	continues bool
}

func (l *Lines) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if at := bytes.LastIndexByte(line, l.Break); l.Break != 0 && at >= 0 {
			l.held, line = append(l.held, line[:at]...), line[at:]
			if !bytes.HasSuffix(l.held, []byte{l.Escape}) {
				l.Flush()
			}
		}
		l.held = append(l.held, line...)
		switch {
		case line[len(line)-1] == '\n':
			l.Flush()
		case len(l.held) > maxLine:
			l.Flush()
			l.continues = true
		}
	}
	return len(p), nil
}

// Flush ends the line.
func (l *Lines) Flush() {
	if len(l.held) > 0 {
		l.Take(l.held, !l.continues)
	}
	l.held, l.continues = l.held[:0], false
}

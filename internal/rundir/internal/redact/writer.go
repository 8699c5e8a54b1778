package redact

import (
	"bytes"
	"io"
	"io/fs"
	"slices"
	"sync"
)

// batch is how much of one Write, or of one endless line, is worked on at a time.
const batch = 256 << 10

// Writer hides secrets however the stream is cut into writes. It passes on
// every complete line at once, and holds back a bounded end of an incomplete one.
type Writer struct {
	set *Set
	to  io.Writer

	mu     sync.Mutex
	buf    []byte
	sent   int // buf[:sent] has been passed on, and is kept to judge what follows
	out    []byte
	hidden bool
	err    error
}

// Writer returns a Writer that writes to w.
func (s *Set) Writer(w io.Writer) *Writer { return &Writer{set: s, to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for part := range slices.Chunk(p, batch) {
		if w.err != nil {
			break
		}
		w.buf = append(w.buf, part...)
		if last := bytes.LastIndexByte(part, '\n'); last >= 0 {
			end := len(w.buf) - len(part) + last + 1
			w.send(w.buf[:end], end)
			w.forget(openKey(w.buf[:end]))
		}
		if reach := w.set.reach(); len(w.buf)-w.sent > batch+2*reach {
			w.send(w.buf, len(w.buf)-reach)
			w.forget(w.sent - reach)
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// send passes on text up to end.
func (w *Writer) send(text []byte, end int) {
	out := text[w.sent:end]
	if spans := w.set.find(text); len(spans) > 0 {
		w.out = appendMasked(w.out[:0], text, spans, w.sent, end, Mask)
		out, w.hidden = w.out, true
	}
	if w.sent = end; len(out) > 0 && w.err == nil {
		_, w.err = w.to.Write(out)
	}
}

func (w *Writer) forget(n int) {
	w.buf, w.sent = w.buf[:copy(w.buf, w.buf[n:])], w.sent-n
}

// openKey returns where a PEM block begins that may go on after text, or else the length of text.
func openKey(text []byte) int {
	from := max(0, len(text)-longestShape)
	if !bytes.Contains(text[from:], []byte(pemBegin)) {
		return len(text)
	}
	at := from + bytes.LastIndex(text[from:], []byte(pemBegin))
	if bytes.Contains(text[at:], []byte(pemEnd)) {
		return len(text)
	}
	// From the start of its line, so that nothing is judged without what precedes it.
	return from + bytes.LastIndexByte(text[from:at], '\n') + 1
}

// Close passes on what was held back. It does not close the underlying writer.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == fs.ErrClosed { //nolint:errorlint // our own mark, not the underlying writer's error
		return nil
	}
	w.send(w.buf, len(w.buf))
	err := w.err
	w.buf, w.out, w.err = nil, nil, fs.ErrClosed
	return err
}

// Hid reports whether the Writer has hidden anything.
func (w *Writer) Hid() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hidden
}

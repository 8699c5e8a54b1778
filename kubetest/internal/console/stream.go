package console

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/kubetest/kubetest/internal/plaintext"
)

// maxStreamedLine is where a line that does not end is broken.
const maxStreamedLine = 16 << 10

// Stream returns a writer for one source of raw output, which is shown line by
// line if Verbose is set. It does not redact, and it never fails.
func (c *Console) Stream() io.Writer {
	if !c.options.Verbose {
		return io.Discard
	}
	s := &stream{screen: c.screen, silence: c.silence, margin: c.style.margin()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams = append(c.streams, s)
	return s
}

func (c *Console) flushStreams() {
	c.mu.Lock()
	streams := c.streams
	c.mu.Unlock()
	for _, s := range streams {
		s.mu.Lock()
		if len(s.partial) > 0 {
			c.screen.print(s.take(len(s.partial)), queueLimit)
		}
		s.mu.Unlock()
	}
}

type stream struct {
	screen  *screen
	silence *time.Timer
	margin  string

	mu      sync.Mutex
	partial []byte
}

func (s *stream) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, maxStreamedLine) {
		if lines := s.add(piece); lines != "" {
			s.silence.Reset(longSilence)
			s.screen.stream(lines)
		}
	}
	return len(p), nil
}

// add returns the lines that piece completes.
func (s *stream) add(piece []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partial = append(s.partial, piece...)
	end := bytes.LastIndexByte(s.partial, '\n') + 1
	if end == 0 && len(s.partial) > maxStreamedLine {
		for end = maxStreamedLine; end > maxStreamedLine-utf8.UTFMax && !utf8.RuneStart(s.partial[end]); {
			end--
		}
	}
	return s.take(end)
}

func (s *stream) take(n int) string {
	var b strings.Builder
	for line := range strings.Lines(plaintext.Clean(string(s.partial[:n]))) {
		b.WriteString(s.margin + strings.TrimSuffix(line, "\n") + "\n")
	}
	s.partial = append([]byte(nil), s.partial[n:]...)
	return b.String()
}

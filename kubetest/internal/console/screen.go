package console

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest/kubetest/internal/plaintext"
)

const (
	// Streamed output waits for the reader beyond streamLimit. Our own lines
	// never wait: they have room up to queueLimit, and are dropped beyond it.
	streamLimit = 1 << 20
	queueLimit  = 4 << 20
	// A reader that takes nothing for stall is taken to be gone.
	stall      = 2 * time.Second
	closeLimit = 10 * time.Second
	frameTime  = 100 * time.Millisecond
)

// screen owns stderr. One goroutine writes to it, so that nobody else can be blocked by it.
type screen struct {
	out io.Writer
	// live returns the lines that stand below the printed ones, and are redrawn. It is nil off a terminal.
	live func() []string

	mu      sync.Mutex
	queue   []byte
	dropped int       // lines
	writing time.Time // when the write in progress began
	closed  bool

	wake chan struct{}
	done chan struct{}
}

func newScreen(out io.Writer, live func() []string) *screen {
	s := &screen{out: out, live: live, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go s.run()
	return s
}

// print queues whole lines, unless more than limit bytes are waiting.
func (s *screen) print(lines string, limit int) {
	s.mu.Lock()
	switch {
	case s.closed:
	case len(s.queue) > limit:
		s.dropped += strings.Count(lines, "\n")
	default:
		s.admitDrops()
		s.queue = append(s.queue, plaintext.Inert(lines)...)
	}
	s.mu.Unlock()
	s.nudge()
}

func (s *screen) admitDrops() {
	if s.dropped > 0 {
		s.queue = fmt.Appendf(s.queue, "(%d lines were dropped because nothing read this output; the logs have them)\n", s.dropped)
		s.dropped = 0
	}
}

func (s *screen) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// state reports whether the queue is too long for streamed output, and whether the reader has stalled.
func (s *screen) state() (full, stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue) > streamLimit && !s.closed, !s.writing.IsZero() && time.Since(s.writing) > stall
}

// stream is print for bulk output, which keeps pace with a reader that is slow but alive.
func (s *screen) stream(lines string) {
	for full, stalled := s.state(); full && !stalled; full, stalled = s.state() {
		time.Sleep(2 * time.Millisecond)
	}
	s.print(lines, 2*streamLimit)
}

func (s *screen) run() {
	defer close(s.done)
	var tick <-chan time.Time
	if s.live != nil {
		ticker := time.NewTicker(frameTime)
		defer ticker.Stop()
		tick = ticker.C
	}
	var shown []string
	for closed := false; !closed; {
		select {
		case <-s.wake:
		case <-tick:
		}
		s.mu.Lock()
		s.admitDrops()
		text := s.queue
		s.queue, closed = nil, s.closed
		s.mu.Unlock()
		if s.live != nil {
			var lines []string
			if !closed {
				lines = s.live()
			}
			if len(text) == 0 && slices.Equal(lines, shown) {
				continue
			}
			text, shown = frame(len(shown), text, lines), lines
		}
		s.write(text)
	}
}

// frame erases the live lines, prints text and draws the new ones. It never
// hides the cursor or changes a mode, since a killed runner could not undo that.
func frame(erase int, text []byte, live []string) []byte {
	var b bytes.Buffer
	if erase > 0 {
		// Line by line: tmux and others copy a screen that is erased at once into their history.
		b.WriteString("\r\x1b[K" + strings.Repeat("\x1b[A\x1b[K", erase))
	}
	b.Write(text)
	for _, line := range live {
		b.WriteString(line + "\n")
	}
	return b.Bytes()
}

// write goes piece by piece, so that a slow reader can be told from a stalled one.
func (s *screen) write(text []byte) {
	for piece := range slices.Chunk(text, 4096) {
		s.setWriting(time.Now())
		if _, err := s.out.Write(piece); err != nil {
			break // nobody is listening, and the run goes on
		}
	}
	s.setWriting(time.Time{})
}

func (s *screen) setWriting(t time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing = t
}

// close waits until the queue is written, the reader stalls, or closeLimit is up.
func (s *screen) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.nudge()
	// Time is counted in ticks, so that a process that was stopped or starved does not blame the reader.
	for waited := frameTime; waited <= closeLimit; waited += frameTime {
		select {
		case <-s.done:
			return
		case <-time.After(frameTime):
		}
		if _, stalled := s.state(); stalled && waited >= stall {
			return
		}
	}
}

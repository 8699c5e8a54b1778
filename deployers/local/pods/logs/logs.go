// Package logs keeps the end of a container's output in memory, for readers that may follow it.
package logs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"time"
)

const (
	// limit is the size at which a kubelet starts a new file, and so the most that "kubectl logs" shows.
	limit = 10 << 20
	// longestLine is where a line is split, as containerd does. Readers join the parts again.
	longestLine = 16 << 10
	// lineCost is what a line takes besides its text.
	lineCost = 64
	// timeFormat is RFC 3339 at a fixed width.
	timeFormat = "2006-01-02T15:04:05.000000000Z07:00"
)

// Log is the output of one run of a container. The zero value is empty and open.
type Log struct {
	mu      sync.Mutex
	lines   []line
	dropped int // how many lines came before lines[0]
	size    int
	closed  bool
	changed chan struct{} // made by a reader that waits
}

type line struct {
	at   time.Time
	text []byte
}

// Record adds what one stream says, line by line, until it ends.
func (l *Log) Record(stream io.Reader) {
	reader := bufio.NewReaderSize(stream, longestLine)
	for {
		text, err := reader.ReadSlice('\n')
		if len(text) > 0 {
			l.add(line{time.Now(), bytes.Clone(text)})
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

func (l *Log) add(added line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, added)
	for l.size += len(added.text) + lineCost; l.size > limit; l.dropped++ {
		l.size -= len(l.lines[0].text) + lineCost
		l.lines = l.lines[1:]
	}
	l.wake()
}

// Close tells those who follow the log that nothing more comes.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.wake()
}

func (l *Log) wake() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// Options select what Copy writes.
type Options struct {
	Follow, Timestamps bool
	Since              time.Time
	// TailLines and LimitBytes are no limit when nil.
	TailLines, LimitBytes *int64
}

// Copy writes the log to w. With Follow it returns when the log is closed or ctx ends.
func (l *Log) Copy(ctx context.Context, w io.Writer, options Options) error {
	left, lineStart := int64(math.MaxInt64), true
	if options.LimitBytes != nil {
		left = *options.LimitBytes
	}
	for next, first := 0, true; ; first = false {
		lines, end, changed := l.from(next)
		if next = end; first && options.TailLines != nil {
			lines = lines[int64(len(lines))-min(int64(len(lines)), *options.TailLines):]
		}
		var batch []byte
		for _, line := range lines {
			if line.at.Before(options.Since) {
				continue
			}
			if options.Timestamps && lineStart {
				batch = append(line.at.UTC().AppendFormat(batch, timeFormat), ' ')
			}
			batch, lineStart = append(batch, line.text...), bytes.HasSuffix(line.text, []byte("\n"))
		}
		n, err := w.Write(batch[:min(int64(len(batch)), left)])
		if left -= int64(n); err != nil || left == 0 || changed == nil || !options.Follow {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// from returns the lines from a number on, the number after them and, unless the log is closed, a channel that closes on a change.
func (l *Log) from(number int) (lines []line, end int, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.lines[max(0, number-l.dropped):], l.dropped + len(l.lines), l.changed
}

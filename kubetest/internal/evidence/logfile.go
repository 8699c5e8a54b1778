package evidence

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/rundir"
)

const (
	// maxLogBytes is what is kept of one container's log. It falls to leanLogBytes while all logs exceed maxAllLogBytes.
	maxLogBytes, leanLogBytes, maxAllLogBytes = 16 << 20, 256 << 10, 1 << 30
	// maxLogLine is where a line that does not end is broken.
	maxLogLine = 1 << 20
	cutMark    = "[kubetest left out the middle of this log]\n"
)

// logFile holds a log whose lines begin with their time. Any number of readers may add
// overlapping parts of the log, also in later commands, and each line is stored once.
type logFile struct {
	path     string
	redactor *rundir.Redactor
	kept     *atomic.Int64 // bytes in all such files
	resume   sync.Once

	mu   sync.Mutex
	end  position
	size int64
	file *os.File
	// The redactor gets lines without their time, or it would not know a private key that spans several.
	redacting io.WriteCloser
	redacted  bytes.Buffer
}

func newLogFile(path string, redactor *rundir.Redactor, kept *atomic.Int64) *logFile {
	return &logFile{path: path, redactor: redactor, kept: kept}
}

// position is a place in a log: the latest time so far, and the number of lines since its first.
// Times alone will not do, since lines share them, and stdout and stderr may be slightly out of order.
type position struct {
	time  time.Time
	lines int
}

// advance moves past a line, and returns how many of its bytes are its time.
func (p *position) advance(line []byte) int {
	stamp, _, _ := bytes.Cut(line[:min(len(line), len(time.RFC3339Nano)+1)], []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	if err == nil && at.After(p.time) {
		*p = position{time: at}
	}
	p.lines++
	if err != nil {
		return 0
	}
	return min(len(line), len(stamp)+1)
}

func (p position) after(other position) bool {
	return p.time.After(other.time) || p.time.Equal(other.time) && p.lines > other.lines
}

// since returns from when on lines are wanted, or nil for all.
func (f *logFile) since() *metav1.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resume.Do(func() {
		earlier, _ := os.ReadFile(f.path) // of an earlier command on a kept cluster, if there was one
		for line := range bytes.Lines(earlier) {
			f.end.advance(line)
		}
		f.grow(len(earlier))
	})
	if f.end.time.IsZero() {
		return nil
	}
	return &metav1.Time{Time: f.end.time}
}

func (f *logFile) grow(n int) {
	f.size += int64(n)
	f.kept.Add(int64(n))
}

// add stores the lines of a stream that the file lacks. A broken stream is no error; its torn line is dropped.
func (f *logFile) add(stream io.Reader) error {
	var at position
	var line []byte
	for reader := bufio.NewReader(stream); ; {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		full := errors.Is(err, bufio.ErrBufferFull)
		if full && len(line) < maxLogLine {
			continue
		}
		if len(line) == 0 || err != nil && !full && !errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			line = append(line, '\n')
		}
		stamp := at.advance(line)
		if err := f.write(at, line[:stamp], line[stamp:]); err != nil {
			return err
		}
		line = line[:0]
	}
}

func (f *logFile) write(at position, stamp, text []byte) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !at.after(f.end) {
		return nil
	}
	if f.file == nil {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
			return err
		}
		if f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
			return err
		}
	}
	if f.redacting == nil {
		f.redacting = f.redactor.Writer(&f.redacted)
	}
	f.redacted.Write(stamp)
	_, _ = f.redacting.Write(text) // into a buffer, and at once, since the line is complete
	n, err := f.redacted.WriteTo(f.file)
	f.end = at
	f.grow(int(n))
	if err == nil && f.size > 2*f.limit() { // so that each byte is copied once at most
		return f.trim()
	}
	return err
}

func (f *logFile) limit() int64 {
	if f.kept.Load() > maxAllLogBytes {
		return leanLogBytes
	}
	return maxLogBytes
}

// trim closes the file, and cuts the middle out of one that is past its limit.
func (f *logFile) trim() error {
	if f.file == nil {
		return nil
	}
	err := f.file.Close()
	f.file = nil
	limit := int(f.limit())
	if err != nil || f.size <= int64(limit) {
		return err
	}
	data, err := os.ReadFile(f.path)
	if err != nil || len(data) <= limit {
		return err
	}
	half := (limit - len(cutMark)) / 2
	head, _, _ := bytes.Cut(data[:half], []byte(cutMark))
	_, tail, _ := bytes.Cut(data[len(data)-half:], []byte("\n"))
	trimmed := append(append(head[:bytes.LastIndexByte(head, '\n')+1], cutMark...), tail...)
	f.grow(len(trimmed) - int(f.size))
	return atomicfile.Write(f.path, trimmed, 0o644)
}

// close leaves the file within its limit. A later add opens it again.
func (f *logFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.trim()
}

// excerpt returns, without their times, the last lines from one time to another. It reports whether there is a file.
func (f *logFile) excerpt(from, to time.Time, lines int) (text string, exists bool) {
	data, _ := os.ReadFile(f.path) // a container that has logged nothing has none
	var at position
	var found []string
	for line := range bytes.Lines(data) {
		stamp := at.advance(line)
		if at.time.After(to) {
			break
		}
		if !at.time.Before(from) {
			found = append(found[max(0, len(found)+1-lines):], string(line[stamp:]))
		}
	}
	return strings.Join(found, ""), len(data) > 0
}

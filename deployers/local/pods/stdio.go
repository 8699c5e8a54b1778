package pods

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"

	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// drainTime is how long the output of a process that has ended may be silent, since its children can keep it open.
const drainTime = time.Second

// session is the user's side of a command. Any stream may be nil.
type session struct {
	in       io.Reader
	out, err io.Writer
	terminal bool
	sizes    <-chan remotecommand.TerminalSize
}

// stdio is the standard streams of a process: three pipes, or one terminal.
type stdio struct {
	inner    sandbox.Streams
	in       *os.File
	outputs  []*os.File
	terminal bool
	reading  sync.WaitGroup
	finished atomic.Bool
}

func newStdio(terminal bool) (*stdio, error) {
	if terminal {
		outer, inner, err := sandbox.OpenTerminal()
		return &stdio{inner: sandbox.Streams{inner, inner, inner}, in: outer, outputs: []*os.File{outer}, terminal: true}, err
	}
	s := &stdio{outputs: make([]*os.File, 2)}
	var errs [3]error
	s.inner[0], s.in, errs[0] = os.Pipe()
	s.outputs[0], s.inner[1], errs[1] = os.Pipe()
	s.outputs[1], s.inner[2], errs[2] = os.Pipe()
	for _, file := range s.inner {
		file.Fd()             // makes it blocking, as programs expect
		_ = file.Chmod(0o666) // any user may open /dev/stdout
	}
	if err := errors.Join(errs[:]...); err != nil {
		s.started()
		s.close()
		return nil, err
	}
	return s, nil
}

// started closes our copies of the process's ends.
func (s *stdio) started() {
	for _, file := range s.inner {
		_ = file.Close()
	}
}

func (s *stdio) endInput() {
	if !s.terminal {
		_ = s.in.Close()
	}
}

// feed passes on a session's input and the size of its window.
func (s *stdio) feed(from session, thenEnd bool) {
	if from.sizes != nil {
		go func() {
			for size := range from.sizes {
				if raw, err := s.in.SyscallConn(); err == nil {
					_ = raw.Control(func(fd uintptr) {
						_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Height, Col: size.Width})
					})
				}
			}
		}()
	}
	if from.in != nil {
		_, _ = io.Copy(s.in, from.in)
	}
	if thenEnd {
		s.endInput()
	}
}

// read hands the standard output and, unless both are a terminal, the standard error to their readers.
func (s *stdio) read(readers ...func(io.Reader)) {
	for i, file := range s.outputs {
		s.reading.Go(func() { readers[i](output{file, &s.finished}) })
	}
}

// output ends when it is silent after its process has ended, however slowly it is read.
type output struct {
	file     *os.File
	finished *atomic.Bool
}

func (o output) Read(data []byte) (int, error) {
	for {
		finished := o.finished.Load()
		_ = o.file.SetReadDeadline(time.Now().Add(drainTime))
		if n, err := o.file.Read(data); finished || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

// finish returns when the output of a process that has ended is read.
func (s *stdio) finish() {
	s.finished.Store(true)
	s.reading.Wait()
	s.close()
}

func (s *stdio) close() {
	for _, file := range append(s.outputs, s.in) {
		_ = file.Close()
	}
}

// drainTo returns a reader that copies to w, and drops what w cannot take.
func drainTo(w io.Writer) func(io.Reader) {
	return func(r io.Reader) {
		if w != nil {
			_, _ = io.Copy(w, r)
		}
		_, _ = io.Copy(io.Discard, r)
	}
}

// audience is the sessions that are attached to a container. The zero value is empty.
type audience struct {
	mu       sync.Mutex
	sessions map[*session]bool
}

func (a *audience) join(s session) (leave func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sessions == nil {
		a.sessions = map[*session]bool{}
	}
	a.sessions[&s] = true
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.sessions, &s)
	}
}

// broadcast writes to one output of every session, and never fails.
type broadcast struct {
	*audience
	stderr bool
}

func (b broadcast) Write(data []byte) (int, error) {
	b.mu.Lock()
	sessions := slices.Collect(maps.Keys(b.sessions))
	b.mu.Unlock()
	for _, s := range sessions {
		w := s.out
		if b.stderr {
			w = s.err
		}
		if w != nil {
			_, _ = w.Write(data)
		}
	}
	return len(data), nil
}

package cli

import (
	"io"
	"os"
	"sync"
)

// testInput returns, for test commands, what is piped to kubetest, such as a script. A terminal is kept from them.
// once says that only one command is started.
func (a App) testInput(once bool) func() io.Reader {
	if a.Stdin == nil {
		return nil
	}
	if info, err := a.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return nil
	}
	if once { // a command that does not read it leaves it to our caller
		return func() io.Reader { return a.Stdin }
	}
	return (&replay{source: a.Stdin}).open
}

// replay lets every start of a command read the same input from its beginning.
// The source is read only as far as a command goes, since it may never end.
type replay struct {
	source io.Reader

	reading sync.Mutex // held while the source is waited for
	mu      sync.Mutex
	read    []byte
}

func (r *replay) known() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.read
}

// beyond returns all that was read, which goes past offset unless the source has ended.
func (r *replay) beyond(offset int) []byte {
	if known := r.known(); len(known) > offset {
		return known
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	if known := r.known(); len(known) > offset {
		return known
	}
	chunk := make([]byte, 32<<10)
	n, _ := io.ReadAtLeast(r.source, chunk, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read = append(r.read, chunk[:n]...)
	return r.read
}

// open returns a pipe, which unlike another reader is not waited for once its command has ended.
func (r *replay) open() io.Reader {
	out, in, err := os.Pipe()
	if err != nil {
		return &replayed{replay: r}
	}
	go func() {
		defer in.Close()
		_, _ = io.Copy(in, &replayed{replay: r}) // it fails once nobody reads the pipe
	}()
	return out
}

type replayed struct {
	*replay
	offset int
}

func (r *replayed) Read(p []byte) (int, error) {
	n := copy(p, r.beyond(r.offset)[r.offset:])
	if r.offset += n; n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

package proc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// drainTime is how long we wait for a pipe that a survivor still holds open.
	drainTime = 200 * time.Millisecond
	tailBytes = 4 << 10
	tailLines = 20
)

// output streams a command's pipes to their writers and remembers the tail.
type output struct {
	reads, writes []*os.File
	copying       sync.WaitGroup
	ended         chan struct{}
	tail          []byte
}

func capture(cmd *exec.Cmd, c Command) (*output, error) {
	o := &output{ended: make(chan struct{})}
	combined, err := o.pipe(func(p []byte) {
		o.tail = append(o.tail, p[max(0, len(p)-tailBytes):]...)
		o.tail = o.tail[max(0, len(o.tail)-tailBytes):]
		if c.Output != nil {
			_, _ = c.Output.Write(p)
		}
	})
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = combined, combined
	if c.Stdout != nil {
		if cmd.Stdout, err = o.pipe(func(p []byte) { _, _ = c.Stdout.Write(p) }); err != nil {
			o.started()
			o.finish()
			return nil, err
		}
	}
	return o, nil
}

func (o *output) pipe(deliver func([]byte)) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.reads, o.writes = append(o.reads, r), append(o.writes, w)
	o.copying.Go(func() { o.copy(r, deliver) })
	return w, nil
}

// copy reads until EOF or, once the command has ended, until it has taken what
// the pipe can hold. A slow writer thus loses nothing, and a survivor that
// never stops printing cannot keep us.
func (o *output) copy(r *os.File, deliver func([]byte)) {
	const largestPipe = 1 << 20
	buf := make([]byte, 64<<10)
	for {
		n, err := r.Read(buf)
		if n > 0 {
			deliver(buf[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
	}
	<-o.ended
	_ = r.SetReadDeadline(time.Now().Add(drainTime))
	if rest, _ := io.ReadAll(io.LimitReader(io.MultiReader(backlog{r}, r), largestPipe)); len(rest) > 0 {
		deliver(rest)
	}
}

// backlog reads what a pipe already holds, even if we were starved past its deadline.
type backlog struct{ pipe *os.File }

func (b backlog) Read(p []byte) (n int, _ error) {
	if raw, err := b.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// started closes our copies of the ends that the command writes to.
func (o *output) started() { closeAll(o.writes) }

// duplicates returns copies of the reading ends. Handing a child the originals
// would make them blocking, and our deadlines void.
func (o *output) duplicates() []*os.File {
	var copies []*os.File
	for _, r := range o.reads {
		if raw, err := r.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				if duplicate, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
					copies = append(copies, os.NewFile(uintptr(duplicate), r.Name()))
				}
			})
		}
	}
	return copies
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// finish drains the pipes and returns the last lines of the output.
func (o *output) finish() string {
	for _, r := range o.reads {
		_ = r.SetReadDeadline(time.Now())
	}
	close(o.ended)
	o.copying.Wait()
	closeAll(o.reads)
	return lastLines(o.tail)
}

// Tail returns the last lines of a log file, or "" if it cannot be read.
func Tail(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-tailBytes, io.SeekEnd) // fails on a short file, which is then read whole
	data, _ := io.ReadAll(io.LimitReader(f, tailBytes))
	return lastLines(data)
}

func lastLines(data []byte) string {
	cut := len(data) >= tailBytes
	data = bytes.TrimRight(data, " \t\r\n")
	if cut {
		// The first word may be the end of a secret, which redaction would not recognise.
		if i := bytes.IndexAny(data, " \n"); i >= 0 {
			data = data[i+1:]
		}
	}
	lines := strings.Split(strings.ToValidUTF8(string(data), "\uFFFD"), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// head keeps the first bytes written to it.
type head struct {
	limit int
	data  []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), h.limit-len(h.data))]...)
	return len(p), nil
}

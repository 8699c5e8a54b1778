package sandbox

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/deployers/internal/userns"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	hostRole      = "pod-host"
	sandboxRole   = "pod-sandbox"
	containerRole = "pod-container"
)

// Roles are the jobs that the binary must dispatch for this package.
func Roles() []proc.Role {
	return []proc.Role{
		{Name: hostRole, Main: serveHost},
		{Name: sandboxRole, Main: func(ctx context.Context, _ []string) error { return new(server).serve(ctx) }},
		{Name: containerRole, Main: becomeContainer},
	}
}

// server is a host or a sandbox from the inside.
type server struct {
	// The first request sets these.
	ids int
	dir string

	mu        sync.Mutex
	processes map[int64]*os.Process
	lastID    int64
}

// outcome is what a request has made.
type outcome struct {
	files   []*os.File
	process *os.Process
	// scratch is removed when the process has ended.
	scratch string
}

func (s *server) serve(ctx context.Context) error {
	control, err := userns.Parent()
	if err != nil {
		return err
	}
	// Whatever started kubetest may have left files open, which no container is to inherit.
	if err := unix.CloseRange(uint(unix.Stderr+1), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	context.AfterFunc(ctx, func() { _ = control.Close() })
	s.processes = map[int64]*os.Process{}
	for {
		var r request
		files, err := fdpass.Receive(control, &r)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		conn, err := fdpass.Conn(files[0])
		if err != nil {
			return err
		}
		if r.SetUpHost != nil {
			s.ids, s.dir = r.SetUpHost.IDs, r.SetUpHost.Dir
		} else if r.SetUp != nil {
			s.ids = r.SetUp.IDs
		}
		go s.answer(ctx, conn, r, files[1:])
	}
}

func (s *server) answer(ctx context.Context, conn *net.UnixConn, r request, streams []*os.File) {
	defer conn.Close()
	made, err := s.carryOut(ctx, r, streams)
	fdpass.Close(streams...)
	if made.scratch != "" {
		defer os.RemoveAll(made.scratch)
	}
	switch {
	case err != nil:
		_ = fdpass.Send(conn, reply{Error: err.Error()})
	case made.process != nil:
		s.supervise(conn, made)
	default:
		_ = fdpass.Send(conn, reply{}, made.files...)
		fdpass.Close(made.files...)
	}
}

func (s *server) carryOut(ctx context.Context, r request, streams []*os.File) (made outcome, err error) {
	switch {
	case r.SetUpHost != nil:
		made.files, err = setUpHost(*r.SetUpHost)
	case r.Start != nil:
		return startSandbox(*r.Start)
	case r.Spawn != nil:
		made.process, err = proc.Spawn(r.Spawn.Args[0], r.Spawn.Args, &os.ProcAttr{Env: r.Spawn.Env, Files: streams})
	case r.Remove != nil:
		err = os.RemoveAll(*r.Remove)
	case r.Own != nil:
		err = r.Own.apply()
	case r.SetUp != nil:
		made.files, err = setUpSandbox(*r.SetUp)
	case r.Run != nil:
		return startContainer(ctx, *r.Run, s.ids, Streams(streams))
	case r.Exec != nil:
		made.process, err = s.exec(r.In, *r.Exec, Streams(streams))
	case r.Dial != nil:
		made.files, err = filesOf(new(net.Dialer).DialContext(ctx, r.Dial.Network, r.Dial.Address))
	case r.Listen.Network == "udp":
		made.files, err = filesOf(new(net.ListenConfig).ListenPacket(ctx, "udp4", r.Listen.Address))
	default:
		made.files, err = filesOf(new(net.ListenConfig).Listen(ctx, "tcp4", r.Listen.Address))
	}
	return made, err
}

func filesOf(socket io.Closer, err error) ([]*os.File, error) {
	if err != nil {
		return nil, err
	}
	file, err := fdpass.FileOf(socket)
	return []*os.File{file}, err
}

// supervise passes signals on to a process, and reports its start and its end.
func (s *server) supervise(conn *net.UnixConn, made outcome) {
	process := made.process
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	s.processes[id] = process
	s.mu.Unlock()
	_ = fdpass.Send(conn, reply{Process: id}, made.files...)
	fdpass.Close(made.files...)
	go func() {
		for signal := []byte{0}; ; {
			if _, err := conn.Read(signal); err != nil {
				_ = process.Kill()
				return
			}
			_ = process.Signal(syscall.Signal(signal[0]))
		}
	}()
	state, err := process.Wait()
	s.mu.Lock()
	delete(s.processes, id)
	s.mu.Unlock()
	if err == nil {
		_ = fdpass.Send(conn, reply{ExitCode: userns.ExitCode(state)})
	}
}

// inOrder stops at the first step that fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

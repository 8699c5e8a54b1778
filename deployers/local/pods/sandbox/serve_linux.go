package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/signals/proc"
)

// server is a sandbox from the inside.
type server struct {
	mu        sync.Mutex
	processes map[int64]*os.Process
	lastID    int64
}

// serve is the sandbox's role.
func serve(ctx context.Context, _ []string) error {
	control, err := connection(os.NewFile(parentFD, "control"))
	if err != nil {
		return err
	}
	// Whatever started kubetest may have left files open, which no container is to inherit.
	if err := unix.CloseRange(parentFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	context.AfterFunc(ctx, func() { _ = control.Close() })
	s := &server{processes: map[int64]*os.Process{}}
	for {
		var r request
		files, err := receive(control, &r)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		conn, err := connection(files[0])
		if err != nil {
			return err
		}
		go s.answer(ctx, conn, r, files[1:])
	}
}

func (s *server) answer(ctx context.Context, conn *net.UnixConn, r request, streams []*os.File) {
	defer conn.Close()
	var (
		files   []*os.File
		process *os.Process
		err     error
	)
	switch {
	case r.SetUp != nil:
		files, err = setUp(*r.SetUp)
	case r.Run != nil:
		process, err = startContainer(*r.Run, Streams(streams))
	case r.Exec != nil:
		process, err = s.exec(r.In, *r.Exec, Streams(streams))
	default:
		files, err = dial(ctx, r.Dial)
	}
	closeAll(streams)
	defer closeAll(files)
	switch {
	case err != nil:
		_ = send(conn, reply{Error: err.Error()})
	case process != nil:
		s.supervise(conn, process)
	default:
		_ = send(conn, reply{}, files...)
	}
}

// setUp returns the directory in memory, which becomes the working directory, and the gateway's listener.
func setUp(config Config) ([]*os.File, error) {
	err := inOrder(
		func() error { return mount("", "/", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return mount("proc", "/proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") },
		func() error { return mount("tmpfs", config.Dir, 0, "mode=0755") },
		func() error { return os.NewSyscallError("chdir", unix.Chdir(config.Dir)) },
		func() error { return os.Mkdir(scratchDir, 0o755) },
		func() error { return os.NewSyscallError("sethostname", unix.Sethostname([]byte(config.Hostname))) },
	)
	if err != nil {
		return nil, err
	}
	gateway, err := setUpNetwork(config)
	if err != nil {
		return nil, fmt.Errorf("set up the network: %w", err)
	}
	dir, err := os.Open(".")
	return []*os.File{dir, gateway}, err
}

func dial(ctx context.Context, address string) ([]*os.File, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	file, err := conn.(*net.TCPConn).File()
	return []*os.File{file}, err
}

// supervise passes signals on to a process, and reports its start and its end.
func (s *server) supervise(conn *net.UnixConn, process *os.Process) {
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	s.processes[id] = process
	s.mu.Unlock()
	_ = send(conn, reply{Process: id})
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
	if err != nil {
		return
	}
	code := state.ExitCode()
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		code = signalled + int(status.Signal())
	}
	_ = send(conn, reply{ExitCode: code})
}

// exec starts a command from a thread that has joined a container's namespaces. No
// thread can join a user namespace, so the command gets a new one with the same IDs.
func (s *server) exec(id int64, command Command, streams Streams) (process *os.Process, err error) {
	s.mu.Lock()
	container := s.processes[id]
	s.mu.Unlock()
	if container == nil {
		return nil, errors.New("the container is not running")
	}
	err = onOwnThread(func() error {
		joined := unix.Unshare(unix.CLONE_FS)
		if joined == nil {
			gone := container.WithHandle(func(pidfd uintptr) { joined = unix.Setns(int(pidfd), unix.CLONE_NEWNS|unix.CLONE_NEWPID) })
			joined = errors.Join(joined, gone)
		}
		if joined != nil {
			return fmt.Errorf("enter the container: %w", joined)
		}
		path, err := command.enter()
		if err != nil {
			return err
		}
		process, err = proc.Spawn(path, command.Args, &os.ProcAttr{Env: command.Env, Files: streams[:], Sys: &syscall.SysProcAttr{
			Setsid: true, Setctty: command.Terminal,
			Unshareflags: unix.CLONE_NEWUSER, UidMappings: single(command.UID, 0), GidMappings: single(command.GID, 0),
		}})
		return err
	})
	return process, err
}

// onOwnThread calls do on a thread that runs nothing afterwards, so do may change its namespaces.
func onOwnThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // /proc/self shows the main thread, which must stay as it is
			defer runtime.UnlockOSThread()
			done <- onOwnThread(do)
			return
		}
		done <- do()
	}()
	return <-done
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

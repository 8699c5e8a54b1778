// Package sandbox runs processes in Linux namespaces, without privileges. It knows nothing of Kubernetes.
//
// A sandbox is this binary in a role of its own, as the first process of new user, PID, mount,
// network, IPC and UTS namespaces. It starts containers, each in further user, PID and mount
// namespaces. It exits when its parent closes its socket or dies, and the kernel then ends the rest.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"syscall"
)

// Config describes a sandbox.
type Config struct {
	// Dir is an existing directory. The sandbox alone sees a file system in memory there.
	Dir      string
	Hostname string
	// Address is that of the sandbox's eth0.
	Address netip.Addr
	// Gateway is the only outside address that the sandbox can reach: see Sandbox.Gateway.
	Gateway netip.AddrPort
}

// Sandbox is a running sandbox. Its methods are safe for concurrent use.
type Sandbox struct {
	// Gateway accepts the connections that are made inside to Config.Gateway.
	Gateway net.Listener

	process *os.Process
	dir     *os.File

	sending sync.Mutex
	control *net.UnixConn
}

// Command is a program to run, and as whom.
type Command struct {
	Args, Env []string
	Dir       string
	UID, GID  int
	// Terminal says that the standard streams are a terminal, which is to control the process.
	Terminal bool
}

// Container is a command on a root directory of its own. Without Args it is only set up, and exits.
type Container struct {
	Command
	// Root holds the image's files. The container's changes to them stay in memory.
	Root string
	// Modes replaces the permissions of paths in Root.
	Modes        map[string]os.FileMode
	ReadOnlyRoot bool
	Mounts       []Mount
	// Capabilities are those that the user 0 keeps, by their names without "CAP_". "ALL" is every one.
	Capabilities    []string
	NoNewPrivileges bool
}

// Mount shows a file or directory of the sandbox in a container.
type Mount struct {
	// Source is relative to Sandbox.Dir.
	Source, Target string
	ReadOnly       bool
}

// Streams are a process's standard input, output and error. The caller closes its copies.
type Streams [3]*os.File

// Start returns a sandbox that runs until it is closed.
func Start(ctx context.Context, config Config) (*Sandbox, error) {
	process, control, err := spawn()
	if err != nil {
		return nil, err
	}
	s := &Sandbox{process: process, control: control}
	files, err := s.ask(ctx, request{SetUp: &config})
	if err == nil {
		s.dir = files[0]
		s.Gateway, err = net.FileListener(files[1])
		closeAll(files[1:])
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Dir is the path by which this process reaches the sandbox's file system in memory, until Close.
func (s *Sandbox) Dir() string { return "/proc/self/fd/" + strconv.Itoa(int(s.dir.Fd())) }

// Close returns when every process of the sandbox is gone. It may be called once.
func (s *Sandbox) Close() error {
	_, _, _ = s.control.Close(), s.dir.Close(), s.process.Kill()
	if s.Gateway != nil {
		_ = s.Gateway.Close()
	}
	_, err := s.process.Wait()
	return err
}

// Dial opens a TCP connection from inside the sandbox.
func (s *Sandbox) Dial(ctx context.Context, address string) (net.Conn, error) {
	files, err := s.ask(ctx, request{Dial: address})
	if err != nil {
		return nil, err
	}
	defer closeAll(files)
	return net.FileConn(files[0])
}

// Run starts a container, whose command is its process 1.
func (s *Sandbox) Run(ctx context.Context, container Container, streams Streams) (*Process, error) {
	return s.start(ctx, request{Run: &container}, streams)
}

// Exec starts a command inside a container that Run started.
func (s *Sandbox) Exec(ctx context.Context, container *Process, command Command, streams Streams) (*Process, error) {
	return s.start(ctx, request{Exec: &command, In: container.id}, streams)
}

func (s *Sandbox) start(ctx context.Context, r request, streams Streams) (*Process, error) {
	conn, answer, _, err := s.call(ctx, r, streams[:]...)
	if err != nil {
		return nil, err
	}
	return &Process{id: answer.Process, conn: conn}, nil
}

func (s *Sandbox) ask(ctx context.Context, r request) ([]*os.File, error) {
	conn, _, files, err := s.call(ctx, r)
	if err != nil {
		return nil, err
	}
	return files, conn.Close()
}

// call makes a request on a connection of its own, which it returns open.
func (s *Sandbox) call(ctx context.Context, r request, files ...*os.File) (*net.UnixConn, reply, []*os.File, error) {
	var answer reply
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, answer, nil, err
	}
	s.sending.Lock()
	err = send(s.control, r, append([]*os.File{theirs}, files...)...)
	s.sending.Unlock()
	_ = theirs.Close()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var returned []*os.File
	if err == nil {
		returned, err = receive(conn, &answer)
	}
	switch {
	case !keep():
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("the pod's sandbox has ended: %w", err)
	case answer.Error != "":
		err = errors.New(answer.Error)
	default:
		return conn, answer, returned, nil
	}
	_ = conn.Close()
	closeAll(returned)
	return nil, answer, nil, err
}

// Process is a container, or a command inside one.
type Process struct {
	id   int64
	conn *net.UnixConn
}

// Signal does nothing once the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _, _ = p.conn.Write([]byte{byte(signal)}) }

// Wait returns the exit code, which is 128 plus the signal's number for a process that was killed. It must be called once.
func (p *Process) Wait() int {
	defer p.conn.Close()
	var end reply
	if _, err := receive(p.conn, &end); err != nil {
		return signalled + int(syscall.SIGKILL) // it went with its sandbox
	}
	return end.ExitCode
}

const signalled = 128

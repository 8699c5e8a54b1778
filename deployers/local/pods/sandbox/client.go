package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
)

// request has one of its pointers set. It comes with a socket for the replies and, if it starts a command, the
// streams. Each byte that is then written to that socket is a signal for the process, and closing it kills.
type request struct {
	Dial, Listen *socket
	Own          *ownership
	// These are for a host.
	SetUpHost *hostSettings
	Start     *Config
	Spawn     *Command
	Remove    *string
	// These are for a sandbox. Exec starts its command in the container In.
	SetUp *sandboxSettings
	Run   *Container
	Exec  *Command
	In    int64
}

type socket struct{ Network, Address string }

// reply answers a request. A second one reports the end of a process.
type reply struct {
	Error    string
	Process  int64
	ExitCode int
}

// client makes requests of a host or a sandbox. It is safe for concurrent use.
type client struct {
	sending sync.Mutex
	control *net.UnixConn
}

// Dial opens a TCP or UDP connection from inside.
func (c *client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return open(ctx, c, request{Dial: &socket{network, address}}, net.FileConn)
}

// open makes a request that is answered with a socket.
func open[Socket any](ctx context.Context, c *client, r request, convert func(*os.File) (Socket, error)) (none Socket, _ error) {
	files, err := c.ask(ctx, r)
	if err != nil {
		return none, err
	}
	defer fdpass.Close(files...)
	return convert(files[0])
}

func (c *client) start(ctx context.Context, r request, streams Streams) (*Process, error) {
	conn, answer, _, err := c.call(ctx, r, streams[:]...)
	if err != nil {
		return nil, err
	}
	return &Process{id: answer.Process, conn: conn}, nil
}

func (c *client) tell(ctx context.Context, r request) error {
	_, err := c.ask(ctx, r)
	return err
}

func (c *client) ask(ctx context.Context, r request) ([]*os.File, error) {
	conn, _, files, err := c.call(ctx, r)
	if err != nil {
		return nil, err
	}
	return files, conn.Close()
}

// call makes a request on a connection of its own, which it returns open.
func (c *client) call(ctx context.Context, r request, files ...*os.File) (*net.UnixConn, reply, []*os.File, error) {
	var answer reply
	conn, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, answer, nil, err
	}
	c.sending.Lock()
	err = fdpass.Send(c.control, r, append([]*os.File{theirs}, files...)...)
	c.sending.Unlock()
	_ = theirs.Close()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var returned []*os.File
	if err == nil {
		returned, err = fdpass.Receive(conn, &answer)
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
	fdpass.Close(returned...)
	return nil, answer, nil, err
}

// Process is a container, a command inside one, or a program of the host.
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
	if _, err := fdpass.Receive(p.conn, &end); err != nil {
		return 128 + int(syscall.SIGKILL) // it went with its sandbox
	}
	return end.ExitCode
}

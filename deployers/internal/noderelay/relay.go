// Package noderelay serves a socket inside a node from outside it, over the stdin and stdout of one command.
// So a server needs no image, no binary built for the node and no route from the node to this machine.
package noderelay

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/kubetest/kubetest/signals/proc"
)

//go:embed relay.pl
var script string

const (
	// maxFrame is the most that either side sends at once.
	maxFrame = 32 << 10
	// fullOutbox holds back a server that sends a large file.
	fullOutbox = 16 << 20
)

// Args returns the command line that listens on socket, for running in the node. That is a path, or ADDRESS:PORT.
func Args(socket string) []string { return []string{"perl", "-e", script, socket} }

// Listener yields the connections made to the socket in the node. The client must speak first.
type Listener struct {
	accepted chan net.Conn
	closed   chan struct{}
	close    sync.Once
}

// NewListener returns a listener that Run feeds.
func NewListener() *Listener {
	return &Listener{accepted: make(chan net.Conn), closed: make(chan struct{})}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.close.Do(func() { close(l.closed) })
	return nil
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: "relay"} }

// Run runs command, which must run Args in the node, until it or ctx ends, and
// then closes its connections. It may be called again, as after a node's restart.
func (l *Listener) Run(ctx context.Context, command proc.Command) error {
	stdin, toNode, err := os.Pipe()
	if err != nil {
		return err
	}
	defer toNode.Close()
	fromNode, stdout := io.Pipe()
	command.Stdin, command.Stdout = stdin, stdout
	// An engine's client passes no signal on, but the end of stdin reaches the node.
	defer context.AfterFunc(ctx, func() { _ = toNode.Close() })()

	ended := make(chan error, 1)
	go func() {
		ended <- proc.Run(ctx, command)
		_ = errors.Join(stdin.Close(), stdout.Close())
	}()
	s := &session{toNode: toNode, open: map[uint32]net.Conn{}, queued: make(chan struct{}, 1)}
	var flushing sync.WaitGroup
	flushing.Go(s.flush)
	err = s.receive(fromNode, l)
	_ = errors.Join(toNode.Close(), fromNode.Close())
	s.hangUp()
	flushing.Wait()
	return errors.Join(err, <-ended)
}

// session is one run of the script.
type session struct {
	toNode  io.Writer
	open    map[uint32]net.Conn // our end of each connection; only receive uses it
	senders sync.WaitGroup

	// The script does not read while it writes, so a sender that waited for it
	// could deadlock with receive. Senders wait only at a size that gRPC's flow control never allows.
	mu     sync.Mutex
	outbox []byte
	queued chan struct{}
	// writing is held while frames are on their way to the node.
	writing sync.Mutex
}

func (s *session) receive(fromNode io.Reader, l *Listener) error {
	buffer := make([]byte, maxFrame)
	for {
		var header struct{ Number, Length uint32 }
		if err := binary.Read(fromNode, binary.BigEndian, &header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Length > maxFrame {
			return fmt.Errorf("the relay's output is garbled: a frame of %d bytes", header.Length)
		}
		data := buffer[:header.Length]
		if _, err := io.ReadFull(fromNode, data); err != nil {
			return err
		}
		conn := s.open[header.Number]
		if len(data) == 0 {
			if conn != nil {
				_ = conn.Close()
				delete(s.open, header.Number)
			}
			continue
		}
		if conn == nil {
			var served net.Conn
			conn, served = net.Pipe()
			select {
			case l.accepted <- served:
			case <-l.closed:
				return net.ErrClosed
			}
			s.open[header.Number] = conn
			s.senders.Go(func() { s.send(header.Number, conn) })
		}
		_, _ = conn.Write(data) // if the server has hung up, send tells the node
	}
}

// send copies what the server writes to the node, and ends with an empty frame.
func (s *session) send(number uint32, conn net.Conn) {
	frame := make([]byte, 8+maxFrame)
	binary.BigEndian.PutUint32(frame, number)
	for {
		n, err := conn.Read(frame[8:])
		if n == 0 && err == nil {
			continue
		}
		binary.BigEndian.PutUint32(frame[4:], uint32(n))
		s.mu.Lock()
		s.outbox = append(s.outbox, frame[:8+n]...)
		full := len(s.outbox) > fullOutbox
		s.mu.Unlock()
		select {
		case s.queued <- struct{}{}:
		default:
		}
		if n == 0 {
			return
		}
		if full {
			s.write()
		}
	}
}

func (s *session) flush() {
	for range s.queued {
		s.write()
	}
}

func (s *session) write() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	frames := s.outbox
	s.outbox = nil
	s.mu.Unlock()
	_, _ = s.toNode.Write(frames) // a dead relay ends receive
}

func (s *session) hangUp() {
	for _, conn := range s.open {
		_ = conn.Close()
	}
	s.senders.Wait()
	close(s.queued)
}

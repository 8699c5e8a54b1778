package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// stream is a connection to a backend.
type stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

type dialer func(ctx context.Context, address string) (stream, error)

// dialDirect gives a backend two seconds, after which the next is tried.
func dialDirect(ctx context.Context, address string) (stream, error) {
	conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// kindDialer reaches kind's nodes. Under Docker Desktop or a rootless engine their
// network is not this machine's, and connections go through a node's "exec".
func kindDialer(ctx context.Context, ref deployers.Ref, route string) (dialer, error) {
	if route == routeDirect {
		return dialDirect, nil
	}
	engine, err := kindnode.Open(ctx, ref, os.Environ())
	if err != nil {
		return nil, err
	}
	nodes, err := engine.Nodes(ctx, ref)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(nodes, kindnode.Node.ControlPlane)
	if at < 0 {
		return nil, errors.New("the cluster has no control-plane container")
	}
	return func(ctx context.Context, address string) (stream, error) {
		if route != routeExec && onOurNetwork(address) {
			return dialDirect(ctx, address)
		}
		return openTunnel(ctx, engine.Exec(nodes[at].Name, "perl", "-e", tunnelScript, address))
	}, nil
}

// onOurNetwork looks at our interfaces: a probe might reach a stranger on the user's network.
func onOurNetwork(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	own, _ := net.InterfaceAddrs() // if they are unknown, the tunnel still works
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.Contains(net.ParseIP(host))
	})
}

// tunnelScript connects to its argument, says so with one byte, and then joins
// the connection to stdin and stdout. Node images have Perl, and no netcat.
const tunnelScript = `
use IO::Socket::IP;
my $peer = IO::Socket::IP->new(PeerAddr => $ARGV[0], Timeout => 2) or die "connect to $ARGV[0]: $@\n";
sub relay { my ($from, $to, $data) = @_; $to->autoflush(1); print {$to} $data while sysread $from, $data, 65536 }
syswrite STDOUT, "+";
defined(my $sender = fork) or die "fork: $!\n";
if ($sender) { relay($peer, \*STDOUT); kill "KILL", $sender; wait } else { relay(\*STDIN, $peer); shutdown $peer, 1 }
`

type tunnel struct {
	*io.PipeReader
	stdin *os.File
	stop  context.CancelFunc
}

func openTunnel(ctx context.Context, command proc.Command) (stream, error) {
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdout, theirStdout := io.Pipe()
	command.Stdin, command.Stdout = theirStdin, theirStdout
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer theirStdin.Close()
		theirStdout.CloseWithError(proc.Run(ctx, command))
	}()
	t := tunnel{stdout, stdin, stop}
	if _, err := io.ReadFull(t, make([]byte, 1)); err != nil {
		_ = t.Close()
		return nil, fmt.Errorf("open a tunnel: %w", err)
	}
	return t, nil
}

func (t tunnel) Write(data []byte) (int, error) { return t.stdin.Write(data) }
func (t tunnel) CloseWrite() error              { return t.stdin.Close() }

func (t tunnel) Close() error {
	_ = t.CloseWrite()
	t.stop()
	return t.PipeReader.Close()
}

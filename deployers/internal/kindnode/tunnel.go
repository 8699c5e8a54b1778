package kindnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

// Stream is a TCP connection.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Tunnel makes connections from inside a node. It returns the command that runs a program there.
type Tunnel func(args ...string) proc.Command

// OpenTunnel returns a tunnel through a cluster's control-plane node.
func OpenTunnel(ctx context.Context, ref deployers.Ref, env []string) (Tunnel, error) {
	engine, err := Open(ctx, ref, env)
	if err != nil {
		return nil, err
	}
	nodes, err := engine.Nodes(ctx, ref)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(nodes, Node.ControlPlane)
	if at < 0 {
		return nil, errors.New("the cluster has no control-plane container")
	}
	return func(args ...string) proc.Command { return engine.Exec(nodes[at].Name, args...) }, nil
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

// Dial connects to HOST:PORT. The connection ends with ctx at the latest.
func (inNode Tunnel) Dial(ctx context.Context, address string) (Stream, error) {
	command := inNode("perl", "-e", tunnelScript, address)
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

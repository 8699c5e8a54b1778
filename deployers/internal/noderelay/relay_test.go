package noderelay

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// start runs the real script on this machine, and returns what stops it.
func start(t *testing.T, l *Listener, socket string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	args := Args(socket)
	running.Go(func() { _ = l.Run(ctx, proc.Command{Path: args[0], Args: args[1:], Output: t.Output()}) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func dial(t *testing.T, socket string) (conn net.Conn) {
	clitest.Eventually(t, "the relay to listen", func() bool {
		conn, _ = net.Dial("unix", socket)
		return conn != nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// pair returns both ends of a new connection.
func pair(t *testing.T, l *Listener, socket string) (client, server net.Conn) {
	client = dial(t, socket)
	_, _ = client.Write([]byte{0})
	server, _ = l.Accept()
	if _, err := server.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return client, server
}

func shortSocket(t *testing.T) string {
	dir, err := os.MkdirTemp("", "relay")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir + "/s"
}

func TestConnectionsKeepTheirOwnBytes(t *testing.T) {
	l, socket := NewListener(), shortSocket(t)
	start(t, l, socket)
	var clients []net.Conn
	for range 8 {
		client, server := pair(t, l, socket)
		go func() { _, _ = io.Copy(server, server) }()
		clients = append(clients, client)
	}
	var talks sync.WaitGroup
	for i, client := range clients {
		talks.Go(func() {
			random := rand.NewChaCha8([32]byte{byte(i)})
			for _, size := range []int{1, 7, 8, 9, maxFrame, maxFrame + 1, 1 << 20} {
				sent, got := make([]byte, size), make([]byte, size)
				_, _ = random.Read(sent)
				go func() { _, _ = client.Write(sent) }()
				if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, sent) {
					t.Errorf("connection %d did not get its %d bytes back: %v", i, size, err)
					return
				}
			}
		})
	}
	talks.Wait()
}

func TestAHangUpReachesTheOtherEnd(t *testing.T) {
	l, socket := NewListener(), shortSocket(t)
	ended := func(who string, conn net.Conn) {
		t.Helper()
		if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 {
			t.Errorf("%s read %q, %v", who, rest, err)
		}
	}
	for range 2 { // the second run finds the first one's socket
		stop := start(t, l, socket)
		client, server := pair(t, l, socket)
		_ = client.Close()
		ended("the server", server)

		client, server = pair(t, l, socket)
		_ = server.Close()
		ended("the client", client)

		client, server = pair(t, l, socket)
		stop()
		ended("the client of a stopped relay", client)
		ended("the server of a stopped relay", server)
	}
}

func TestRunSaysWhyItCannotRelay(t *testing.T) {
	for want, args := range map[string][]string{
		"listen on": Args(shortSocket(t) + "/no/such/dir"),
		"garbled":   {"echo", "an engine's greeting"},
	} {
		err := NewListener().Run(t.Context(), proc.Command{Path: args[0], Args: args[1:]})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

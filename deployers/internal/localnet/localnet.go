// Package localnet lets other processes of the user connect to addresses inside a local cluster. Its
// daemon makes each connection and hands it over, through a Unix socket in the cluster's state directory.
package localnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/fdpass"
)

type request struct {
	Network string
	Address netip.AddrPort
}

type reply struct{ Error string }

// atSocket calls do with a path that is short enough for a socket, however long the directory's is.
func atSocket[Result any](ref deployers.Ref, do func(*net.UnixAddr) (Result, error)) (none Result, _ error) {
	dir, err := os.Open(ref.StateDir)
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return do(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/network.sock", dir.Fd())})
}

// Serve answers Dial until ctx ends. It returns once it listens. It works on Linux only.
func Serve(ctx context.Context, ref deployers.Ref, dial func(context.Context, string, netip.AddrPort) (net.Conn, error)) error {
	listener, err := atSocket(ref, func(path *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", path) })
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // by then the path means another
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	answer := func(client *net.UnixConn) {
		defer client.Close()
		var r request
		if _, err := fdpass.Receive(client, &r); err != nil {
			return
		}
		conn, err := dial(ctx, r.Network, r.Address)
		var file *os.File
		if err == nil {
			file, err = fdpass.FileOf(conn)
		}
		if err != nil {
			_ = fdpass.Send(client, reply{err.Error()})
			return
		}
		defer file.Close()
		_ = fdpass.Send(client, reply{}, file)
	}
	go func() {
		for ctx.Err() == nil {
			if client, err := listener.AcceptUnix(); err == nil {
				go answer(client)
			}
		}
	}()
	return nil
}

// Dial opens a TCP or UDP connection as a node of the cluster would.
func Dial(ctx context.Context, ref deployers.Ref, network string, address netip.AddrPort) (net.Conn, error) {
	daemon, err := atSocket(ref, func(path *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, path) })
	if err != nil {
		return nil, fmt.Errorf("reach the network of the cluster %s: %w", ref.Name, err)
	}
	defer daemon.Close()
	defer context.AfterFunc(ctx, func() { _ = daemon.Close() })()
	if err := fdpass.Send(daemon, request{network, address}); err != nil {
		return nil, err
	}
	var answer reply
	files, err := fdpass.Receive(daemon, &answer)
	defer fdpass.Close(files...)
	switch {
	case err != nil:
		return nil, err
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	return net.FileConn(files[0])
}

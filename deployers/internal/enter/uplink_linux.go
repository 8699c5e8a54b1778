package enter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/deployers/internal/relay"
	"github.com/kubetest/kubetest/deployers/internal/usernet"
	"github.com/kubetest/kubetest/deployers/internal/userns"
)

// serveUplink is the role that makes the command's connections, until it is told to stop.
func (w Way) serveUplink(ctx context.Context, _ []string) error {
	wrapper, err := userns.Parent()
	if err != nil {
		return err
	}
	var j job
	files, err := fdpass.Receive(wrapper, &j)
	if err != nil {
		return err
	}
	command, err := fdpass.Conn(files[0])
	if err != nil {
		return err
	}
	cluster, err := w.Open(ctx, j.Ref)
	if err != nil {
		return fmt.Errorf("cannot reach the cluster's network: %w", err)
	}
	uplink, listeners, err := setUpCommand(command, settings{
		Args: j.Args, Files: resolverFiles(cluster, os.DirFS("/")), Ports: loopbackPorts(),
	})
	if err != nil {
		return fmt.Errorf("cannot enter the cluster's network: %w", err)
	}
	var machine net.Dialer
	for _, listener := range listeners {
		go relay.Serve(listener, func() (net.Conn, error) { return machine.DialContext(ctx, "tcp", listener.Addr().String()) })
	}
	return usernet.Serve(ctx, uplink, func(ctx context.Context, protocol string, to netip.AddrPort) (io.ReadWriteCloser, error) {
		if slices.ContainsFunc(cluster.Ranges, func(r netip.Prefix) bool { return r.Contains(to.Addr()) }) {
			return cluster.Dial(ctx, protocol, to)
		}
		return machine.DialContext(ctx, protocol, to.String())
	})
}

// setUpCommand sends the command's process its settings, and returns the sockets that it makes.
func setUpCommand(command *net.UnixConn, s settings) (uplink *os.File, listeners []net.Listener, err error) {
	if err := fdpass.Send(command, s); err != nil {
		return nil, nil, err
	}
	for {
		var answer made
		files, err := fdpass.Receive(command, &answer)
		switch {
		case err != nil:
			return nil, nil, err
		case answer.Error != "":
			return nil, nil, errors.New(answer.Error)
		case answer.Uplink:
			return files[0], listeners, nil
		}
		listener, err := net.FileListener(files[0])
		if fdpass.Close(files...); err != nil {
			return nil, nil, err
		}
		listeners = append(listeners, listener)
	}
}

// loopbackPorts are the TCP ports that answer at 127.0.0.1 now, such as the API server's.
func loopbackPorts() (ports []uint16) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	four, _ := proc.NetTCP() //nolint:staticcheck // its successor needs inet_diag, which not every kernel has
	six, _ := proc.NetTCP6() //nolint:staticcheck // the same; and a machine may lack IPv6
	for _, socket := range append(four, six...) {
		if socket.St == netlink.TCP_LISTEN && (socket.LocalAddr.IsUnspecified() || socket.LocalAddr.Equal(loopback().AsSlice())) {
			ports = append(ports, uint16(socket.LocalPort))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

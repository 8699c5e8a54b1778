package loadbalancer

import (
	"context"
	"net"
	"os"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

// stream is a connection to a backend.
type stream = kindnode.Stream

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
	tunnel, err := kindnode.OpenTunnel(ctx, ref, os.Environ())
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, address string) (stream, error) {
		if route != routeExec && onOurNetwork(address) {
			return dialDirect(ctx, address)
		}
		return tunnel.Dial(ctx, address)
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

// Package network is the private network of a local cluster's real pods. One network namespace routes between them
// and stands for every node. In it the real kube-proxy serves Services, and CoreDNS names. Its way out is in user space.
package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/internal/usernet"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

const (
	// Domain is the cluster's, in DNS.
	Domain = "cluster.local"
	// MachineName is how pods reach what listens on this machine's loopback.
	MachineName = "host.kubetest.internal"
)

// These two are in 198.18.0.0/15, which is reserved for benchmarks, beyond the nodes.
func routerAddress() netip.Addr  { return netip.AddrFrom4([4]byte{198, 19, 0, 1}) }
func machineAddress() netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 0, 2}) }

// Plan says which addresses are the cluster's.
type Plan struct {
	Nodes, Pods, Services netip.Prefix
	// APIServers holds the addresses that the API servers advertise, and do not have.
	APIServers netip.Prefix
}

// API is the address of the Service "kubernetes".
func (p Plan) API() netip.Addr { return p.Services.Masked().Addr().Next() }

// DNS is the tenth address of the Services, as under kubeadm.
func (p Plan) DNS() netip.Addr {
	address := p.Services.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// Ranges are all that the network answers for.
func (p Plan) Ranges() []netip.Prefix {
	return []netip.Prefix{p.Nodes, p.Pods, p.Services, p.APIServers, netip.PrefixFrom(routerAddress(), 24).Masked()}
}

// HostConfig describes the host that Start needs.
func (p Plan) HostConfig(dir string) sandbox.HostConfig {
	return sandbox.HostConfig{
		Dir: dir, Address: routerAddress(), Sandboxes: p.Pods,
		Local: []netip.Prefix{netip.PrefixFrom(p.Nodes.Addr().Next(), p.Nodes.Bits()), netip.PrefixFrom(p.DNS(), 32)},
	}
}

// Config describes a cluster.
type Config struct {
	Plan
	// Dir gets kube-proxy's settings, and LogDir its log.
	Dir, LogDir string
	Client      kubernetes.Interface
	// Kubeconfig may read everything. APIServer is where this machine reaches the API server, as HOST:PORT.
	Kubeconfig, APIServer string
	// Node is the one that kube-proxy takes itself to be on.
	Node string
	// Notices is for the user.
	Notices *slog.Logger
}

// Network is a running network. Its methods are safe for concurrent use.
type Network struct {
	config Config
	host   *sandbox.Host
	// life ends with the network.
	life context.Context

	// proxy is nil until UseProxy has been called, which changing guards.
	proxy    atomic.Pointer[proxy]
	changing sync.Mutex
}

// Start serves the network of a host that was opened with Plan.HostConfig, until life ends.
func Start(life context.Context, host *sandbox.Host, config Config) (*Network, error) {
	n := &Network{config: config, host: host, life: life}
	go func() {
		if err := usernet.Serve(life, host.Uplink, n.dialOut); err != nil {
			config.Notices.Warn("the pods' way out has failed: " + err.Error())
		}
	}()
	if err := n.serveNames(life); err != nil {
		return nil, fmt.Errorf("start the cluster's DNS: %w", err)
	}
	n.reportUnenforced(life)
	return n, nil
}

// Dial connects as a node would.
func (n *Network) Dial(ctx context.Context, network string, address netip.AddrPort) (net.Conn, error) {
	return n.host.Dial(ctx, network, address.String())
}

var errNothingThere = errors.New("nothing in the cluster has this address")

// dialOut makes a connection that nothing inside has taken. The cluster's own
// addresses never leave it, since they could be a stranger's on the user's network.
func (n *Network) dialOut(ctx context.Context, network string, to netip.AddrPort) (io.ReadWriteCloser, error) {
	var dialer net.Dialer
	proxy := n.proxy.Load()
	switch address := to.Addr(); {
	case network == "tcp" && n.config.APIServers.Contains(address):
		if proxy != nil { // only its rules lead here
			proxy.settle()
		}
		return dialer.DialContext(ctx, network, n.config.APIServer)
	case network == "tcp" && to == netip.AddrPortFrom(n.config.API(), httpsPort):
		return dialer.DialContext(ctx, network, n.config.APIServer)
	case address == machineAddress():
		return dialer.DialContext(ctx, network, net.JoinHostPort("localhost", strconv.Itoa(int(to.Port()))))
	case n.config.Services.Contains(address) && proxy != nil && proxy.starting.Err() == nil:
		// No pod waits for kube-proxy to start. A connection that comes before its rules does.
		<-proxy.starting.Done()
		return n.Dial(ctx, network, to)
	}
	for _, own := range n.config.Ranges() {
		if own.Contains(to.Addr()) || to.Addr().IsLoopback() {
			return nil, errNothingThere
		}
	}
	return dialer.DialContext(ctx, network, to.String())
}

package pods

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/kubetest/kubetest/deployers/local/network"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// machine is what all real pods share. Simulated clusters never have one.
type machine struct {
	*sandbox.Host
	network *network.Network
	claims  *claims
}

// open returns the machine, and makes it if nothing has needed it yet.
func (r *Runtime) open() (*machine, error) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.machine != nil || r.life.Err() != nil {
		return r.machine, r.life.Err()
	}
	if r.host == nil {
		host, err := sandbox.Open(r.life, r.config.Network.HostConfig(r.config.Dir))
		if err != nil {
			return nil, err
		}
		r.host = host
		go func() {
			if <-host.Done(); r.life.Err() == nil {
				r.config.Fail(errors.New("the process that holds the real pods and their network has died"))
			}
		}()
	}
	podNetwork, err := network.Start(r.life, r.host, r.config.Network)
	if err != nil {
		r.config.Fail(err)
		return nil, err
	}
	podNetwork.UseProxy(r.proxy)
	r.machine = &machine{Host: r.host, network: podNetwork, claims: newClaims(r.life, r.host, r.config)}
	return r.machine, nil
}

// UseProxy names the kube-proxy that is to serve the Services, once there is a network.
func (r *Runtime) UseProxy(path string) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if path == "" {
		return
	}
	if r.proxy = path; r.machine != nil {
		r.machine.network.UseProxy(path)
	}
}

// DialAsNode opens a TCP or UDP connection inside the cluster's network.
func (r *Runtime) DialAsNode(ctx context.Context, protocol string, address netip.AddrPort) (net.Conn, error) {
	m, err := r.open()
	if err != nil {
		return nil, err
	}
	return m.network.Dial(ctx, protocol, address)
}

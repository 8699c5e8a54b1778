// Package route is the network of a cluster of hollow nodes, as its API server sees it.
package route

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubetest/kubetest/deployers/local/hollow"
)

// Router leads connections to Services, pods, nodes and this machine, and nowhere else:
// the cluster's addresses are made up, and could be a stranger's on the user's network.
type Router struct {
	Client kubernetes.Interface
	// DialCluster connects to a node or a pod, or says why it cannot.
	DialCluster func(context.Context, netip.AddrPort) (net.Conn, error)
}

// Dial connects to HOST:PORT.
func (r Router) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "localhost" {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("this cluster's API server reaches no other machine; to reach port %s of this one, name it localhost", port)
	}
	if !target.Addr().IsLoopback() && !hollow.IsNodeAddress(target.Addr()) {
		if target, err = r.throughService(ctx, target); err != nil {
			return nil, err
		}
	}
	conn, err := r.DialCluster(ctx, target)
	if err != nil && isOurs(target.Addr()) {
		return new(net.Dialer).DialContext(ctx, "tcp", target.String())
	}
	return conn, err
}

// throughService does what kube-proxy would. An address that is no Service's stays as it is.
func (r Router) throughService(ctx context.Context, target netip.AddrPort) (netip.AddrPort, error) {
	services, err := r.Client.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return target, err
	}
	at := slices.IndexFunc(services.Items, func(s corev1.Service) bool { return s.Spec.ClusterIP == target.Addr().String() })
	if at < 0 {
		return target, nil
	}
	service := services.Items[at]
	at = slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Port == int32(target.Port()) && p.Protocol == corev1.ProtocolTCP
	})
	if at < 0 {
		return target, fmt.Errorf("connection refused: the Service %s/%s has no TCP port %d",
			service.Namespace, service.Name, target.Port())
	}
	list, err := r.Client.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, metav1.ListOptions{
		LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name,
	})
	if err != nil {
		return target, err
	}
	usable := backends(list.Items, service.Spec.Ports[at].Name)
	if len(usable) == 0 {
		return target, fmt.Errorf("connection refused: the Service %s/%s has no ready endpoint", service.Namespace, service.Name)
	}
	return usable[rand.N(len(usable))], nil
}

// backends returns the endpoints that are ready or, without any, those that still serve while they terminate.
func backends(list []discoveryv1.EndpointSlice, portName string) []netip.AddrPort {
	var ready, terminating []netip.AddrPort
	for _, slice := range list {
		at := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return p.Port != nil && ptr.Deref(p.Name, "") == portName
		})
		if at < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			address, err := netip.ParseAddr(endpoint.Addresses[0])
			if err != nil {
				continue
			}
			backend, is := netip.AddrPortFrom(address, uint16(*slice.Ports[at].Port)), endpoint.Conditions
			if ptr.Deref(is.Ready, true) {
				ready = append(ready, backend)
			} else if ptr.Deref(is.Serving, false) && ptr.Deref(is.Terminating, false) {
				terminating = append(terminating, backend)
			}
		}
	}
	if len(ready) == 0 {
		return terminating
	}
	return ready
}

// isOurs says whether an address is one of this machine.
func isOurs(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return address.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}

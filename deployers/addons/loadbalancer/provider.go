package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
)

// privilegedShift moves a port that this user may not open: 80 is served on 10080.
const privilegedShift = 10000

// provider implements cloudprovider.LoadBalancer.
type provider struct {
	settings
	backends backends
	dial     dialer
	log      *slog.Logger
	events   record.EventRecorder
	listen   func(ctx context.Context, network, address string) (net.Listener, error)

	mu        sync.Mutex
	balancers map[types.UID]*balancer
}

// balancer is what one Service has.
type balancer struct {
	ip      string
	service *corev1.Service
	nodes   []*corev1.Node
	ports   map[int32]*proxy
}

func newProvider(config settings, to backends, log *slog.Logger, events record.EventRecorder) *provider {
	return &provider{
		settings: config, backends: to, dial: dialDirect, log: log, events: events,
		listen: new(net.ListenConfig).Listen, balancers: map[types.UID]*balancer{},
	}
}

func (*provider) GetLoadBalancerName(_ context.Context, _ string, service *corev1.Service) string {
	return cloudprovider.DefaultLoadBalancerName(service)
}

func (p *provider) GetLoadBalancer(_ context.Context, _ string, service *corev1.Service) (*corev1.LoadBalancerStatus, bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, exists := p.balancers[service.UID]
	if !exists {
		return nil, false, nil
	}
	return p.status(b), true, nil
}

func (p *provider) EnsureLoadBalancer(
	ctx context.Context, _ string, service *corev1.Service, nodes []*corev1.Node,
) (*corev1.LoadBalancerStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, exists := p.balancers[service.UID]
	if !exists {
		b = &balancer{ip: p.newAddress(ctx), ports: map[int32]*proxy{}}
		p.balancers[service.UID] = b
	}
	b.service, b.nodes = service, nodes
	for number, open := range b.ports {
		if _, wanted := tcpPort(service, number); !wanted {
			open.close()
			delete(b.ports, number)
		}
	}
	if len(service.Spec.LoadBalancerSourceRanges) > 0 {
		p.events.Event(service, corev1.EventTypeWarning, "UnsupportedSourceRanges",
			"loadBalancerSourceRanges is not enforced: this balancer serves this machine, and no other")
	}
	for _, port := range service.Spec.Ports {
		if port.Protocol != corev1.ProtocolTCP {
			p.events.Eventf(service, corev1.EventTypeWarning, "UnsupportedProtocol",
				"Port %d/%s is not served: this balancer carries TCP only", port.Port, port.Protocol)
		} else if b.ports[port.Port] == nil {
			if err := p.open(ctx, b, port.Port); err != nil {
				return nil, err
			}
		}
	}
	return p.status(b), nil
}

func (p *provider) UpdateLoadBalancer(_ context.Context, _ string, service *corev1.Service, nodes []*corev1.Node) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b, exists := p.balancers[service.UID]; exists {
		b.nodes = nodes
	}
	return nil
}

func (p *provider) EnsureLoadBalancerDeleted(_ context.Context, _ string, service *corev1.Service) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b, exists := p.balancers[service.UID]; exists {
		for _, open := range b.ports {
			open.close()
		}
		delete(p.balancers, service.UID)
	}
	return nil
}

// newAddress picks one of 127/8 at random, so that clusters on one machine need
// not agree on anything. Where there is only 127.0.0.1, as on macOS, all share it.
func (p *provider) newAddress(ctx context.Context) string {
	const shared = "127.0.0.1"
	if p.Hostname {
		return shared
	}
	ip := netip.AddrFrom4([4]byte{127, byte(1 + rand.N(254)), byte(rand.N(256)), byte(1 + rand.N(254))}).String()
	trial, err := p.listen(ctx, "tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		return shared
	}
	_ = trial.Close()
	return ip
}

// open takes the port at once, so that nobody else can during the lag.
func (p *provider) open(ctx context.Context, b *balancer, number int32) error {
	address := func(port int32) string { return net.JoinHostPort(b.ip, strconv.Itoa(int(port))) }
	listener, err := p.listen(ctx, "tcp", address(number))
	if errors.Is(err, os.ErrPermission) {
		if listener, err = p.listen(ctx, "tcp", address(number+privilegedShift)); err == nil {
			p.events.Eventf(b.service, corev1.EventTypeWarning, "PrivilegedPort",
				"This user may not open port %d, so it is served at %s", number, listener.Addr())
		}
	}
	if err != nil {
		return fmt.Errorf("%w; free the port on this machine, or give the Service another", err)
	}
	log := p.log.With("service", b.service.Namespace+"/"+b.service.Name, "address", listener.Addr().String())
	log.Info("opened", "lag", p.Lag)
	opened := time.Now()
	b.ports[number] = startProxy(ctx, listener, log, p.dial, func() ([]string, error) {
		if p.NeverServes {
			return nil, errors.New(faultOption + " is " + neverServes)
		}
		if time.Since(opened) < p.Lag {
			return nil, errors.New("the lag has not passed")
		}
		p.mu.Lock()
		service, nodes := b.service, b.nodes
		p.mu.Unlock()
		port, _ := tcpPort(service, number)
		addresses, err := p.backends.addresses(service, port, nodes)
		return inOrder(service, addresses), err
	})
	return nil
}

func (p *provider) status(b *balancer) *corev1.LoadBalancerStatus {
	// Without the mode, kube-proxy would claim our loopback address inside each node.
	ingress := corev1.LoadBalancerIngress{IP: b.ip, IPMode: new(corev1.LoadBalancerIPModeProxy)}
	if p.Hostname {
		ingress = corev1.LoadBalancerIngress{Hostname: "localhost"}
	}
	return &corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{ingress}}
}

func tcpPort(service *corev1.Service, number int32) (corev1.ServicePort, bool) {
	at := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Port == number && p.Protocol == corev1.ProtocolTCP
	})
	if at < 0 {
		return corev1.ServicePort{}, false
	}
	return service.Spec.Ports[at], true
}

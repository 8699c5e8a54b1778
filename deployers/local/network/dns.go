package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/forward"
	"github.com/coredns/coredns/plugin/kubernetes"
	upstream "github.com/coredns/coredns/plugin/pkg/proxy"
	"github.com/coredns/coredns/plugin/pkg/transport"
	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	dnsPort    = 53
	dnsService = "kube-dns"
	// kubernetesStanza is that of kubeadm's Corefile.
	kubernetesStanza = `kubernetes cluster.local in-addr.arpa ip6.arpa {
		pods insecure
		fallthrough in-addr.arpa ip6.arpa
		ttl 30
	}`
)

// serveNames runs CoreDNS's plugins in this process, which can reach the machine's
// name servers, on sockets inside the network. Queries wait there until it knows the Services.
func (n *Network) serveNames(life context.Context) error {
	stanza := caddy.NewTestController("dns", kubernetesStanza)
	stanza.Next()
	names, err := kubernetes.ParseStanza(stanza)
	if err != nil {
		return err
	}
	names.ClientConfig = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: n.config.Kubeconfig}, &clientcmd.ConfigOverrides{})
	start, stop, err := names.InitKubeCache(life)
	if err != nil {
		return err
	}
	names.Next = forwarder()
	synced := sync.OnceFunc(func() { _ = start() })
	context.AfterFunc(life, func() { _ = stop() })
	// The first address works without kube-proxy. The second is the Service's endpoint.
	for _, address := range []netip.Addr{n.config.DNS(), routerAddress()} {
		if err := n.listenForQueries(life, netip.AddrPortFrom(address, dnsPort).String(), withMachineName(names), synced); err != nil {
			return err
		}
	}
	if err := n.publishDNS(life); err != nil {
		n.config.Notices.Warn(fmt.Sprintf("cannot create the Service kube-system/%s: %v", dnsService, err))
	}
	return nil
}

func (n *Network) listenForQueries(life context.Context, address string, handler plugin.Handler, await func()) error {
	zone := &dnsserver.Config{Zone: "."}
	zone.AddPlugin(func(plugin.Handler) plugin.Handler { return handler })
	server, err := dnsserver.NewServer("dns://"+address, []*dnsserver.Config{zone})
	if err != nil {
		return err
	}
	streams, err := n.host.Listen(life, address)
	if err != nil {
		return err
	}
	context.AfterFunc(life, func() { _ = streams.Close() })
	packets, err := n.host.ListenPacket(life, address)
	if err != nil {
		return err
	}
	context.AfterFunc(life, func() { _ = packets.Close() })
	go func() {
		await()
		go func() { _ = server.Serve(streams) }()
		_ = server.ServePacket(packets)
	}()
	return nil
}

// forwarder asks this machine's name servers. Without any, every name outside the cluster fails.
func forwarder() plugin.Handler {
	machine := machineResolver()
	if len(machine.Servers) == 0 {
		return nil
	}
	f := forward.New()
	for _, server := range machine.Servers {
		f.SetProxy(upstream.NewProxy("forward", net.JoinHostPort(server, machine.Port), transport.DNS))
	}
	return f
}

func machineResolver() dns.ClientConfig {
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		return *config
	}
	return dns.ClientConfig{}
}

func withMachineName(next plugin.Handler) plugin.Handler {
	return plugin.HandlerFunc(func(ctx context.Context, w dns.ResponseWriter, query *dns.Msg) (int, error) {
		question := query.Question[0]
		if dns.CanonicalName(question.Name) != MachineName+"." {
			return next.ServeDNS(ctx, w, query)
		}
		answer := new(dns.Msg).SetReply(query)
		if answer.Authoritative = true; question.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 30}
			answer.Answer = []dns.RR{&dns.A{Hdr: header, A: machineAddress().AsSlice()}}
		}
		return dns.RcodeSuccess, w.WriteMsg(answer)
	})
}

// publishDNS creates the Service by which charts find the name server. Its endpoint comes first, or kube-proxy would refuse queries.
func (n *Network) publishDNS(ctx context.Context) error {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: dnsService, Labels: map[string]string{"k8s-app": dnsService}},
		Spec:       corev1.ServiceSpec{ClusterIP: n.config.DNS().String()},
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: dnsService, Labels: map[string]string{discoveryv1.LabelServiceName: dnsService}},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{routerAddress().String()}}},
	}
	for name, protocol := range map[string]corev1.Protocol{"dns": corev1.ProtocolUDP, "dns-tcp": corev1.ProtocolTCP} {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: name, Protocol: protocol, Port: dnsPort})
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &name, Protocol: &protocol, Port: new(int32(dnsPort))})
	}
	endpoints := n.config.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem)
	if _, err := endpoints.Create(ctx, slice, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := n.config.Client.CoreV1().Services(metav1.NamespaceSystem).Create(ctx, service, metav1.CreateOptions{})
	return err
}

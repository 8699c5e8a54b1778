package loadbalancer

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	listers "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
)

type fixed []string

func (f fixed) addresses(*corev1.Service, corev1.ServicePort, []*corev1.Node) ([]string, error) {
	return slices.Clone(f), nil
}

func listen(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// echo answers only once the client has finished sending.
func echo(t *testing.T) string {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				data, _ := io.ReadAll(conn)
				_, _ = conn.Write(data)
			}()
		}
	}()
	return listener.Addr().String()
}

func freePort(t *testing.T) int32 {
	listener := listen(t)
	defer listener.Close()
	return int32(listener.Addr().(*net.TCPAddr).Port)
}

func newService(port int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "web", UID: types.UID(rand.Text())},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port, Protocol: corev1.ProtocolTCP, NodePort: 30000}}},
	}
}

func testProvider(config settings, to backends) (*provider, chan string) {
	events := record.NewFakeRecorder(10)
	return newProvider(config, to, slog.New(slog.DiscardHandler), events), events.Events
}

func ensure(t *testing.T, p *provider, service *corev1.Service) string {
	t.Helper()
	status, err := p.EnsureLoadBalancer(t.Context(), "", service, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.EnsureLoadBalancerDeleted(context.Background(), "", service) })
	return fmt.Sprintf("%s%s:%d", status.Ingress[0].IP, status.Ingress[0].Hostname, service.Spec.Ports[0].Port)
}

func exchange(address string, data []byte) ([]byte, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Write(data); err != nil {
		return nil, err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}

func TestCarriesAStreamPastADeadBackend(t *testing.T) {
	p, _ := testProvider(settings{}, fixed{fmt.Sprint("127.0.0.1:", freePort(t)), echo(t)})
	address, sent := ensure(t, p, newService(freePort(t))), bytes.Repeat([]byte("0123456789"), 100_000)
	for range 10 {
		if got, err := exchange(address, sent); !bytes.Equal(got, sent) {
			t.Fatalf("got %d of %d bytes back: %v", len(got), len(sent), err)
		}
	}
}

func TestRefusesDuringTheLagAndUnderTheFault(t *testing.T) {
	for _, config := range []settings{{Lag: time.Hour}, {NeverServes: true}} {
		p, _ := testProvider(config, fixed{echo(t)})
		if got, err := exchange(ensure(t, p, newService(freePort(t))), []byte("hello")); err == nil && len(got) > 0 {
			t.Errorf("%+v: got %q", config, got)
		}
	}
}

func TestDeletionBreaksConnectionsAndFreesThePort(t *testing.T) {
	backend, service := listen(t), newService(freePort(t))
	p, _ := testProvider(settings{}, fixed{backend.Addr().String()})
	address := ensure(t, p, service)
	client, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	carried, err := backend.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer carried.Close()
	if err := p.EnsureLoadBalancerDeleted(t.Context(), "", service); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Read(make([]byte, 1)); err == nil {
		t.Error("the connection lives on")
	}
	if _, err := exchange(address, nil); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a new connection: %v", err)
	}
}

func TestTwoClustersUseOnePortWhereLoopbackHasManyAddresses(t *testing.T) {
	port := freePort(t)
	var hosts []string
	for range 2 {
		p, _ := testProvider(settings{}, fixed{})
		p.listen = func(context.Context, string, string) (net.Listener, error) { return listen(t), nil }
		hosts = append(hosts, ensure(t, p, newService(port)))
	}
	if hosts[0] == hosts[1] || !strings.HasPrefix(hosts[0], "127.") {
		t.Errorf("the addresses: %v", hosts)
	}
}

func TestSharesTheOnlyLoopbackAddress(t *testing.T) {
	p, _ := testProvider(settings{}, fixed{echo(t)})
	p.listen = func(_ context.Context, network, address string) (net.Listener, error) {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			return nil, syscall.EADDRNOTAVAIL
		}
		return net.Listen(network, address)
	}
	port := freePort(t)
	if got, err := exchange(ensure(t, p, newService(port)), []byte("hello")); string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := p.EnsureLoadBalancer(t.Context(), "", newService(port),
		nil); !strings.Contains(fmt.Sprint(err), "give the Service another") {
		t.Errorf("a second Service on the port: %v", err)
	}
}

func TestSaysWhatItCannotServeAsAsked(t *testing.T) {
	p, events := testProvider(settings{Hostname: true}, fixed{})
	var opened []string
	p.listen = func(_ context.Context, _, address string) (net.Listener, error) {
		if opened = append(opened, address); strings.HasSuffix(address, ":80") {
			return nil, syscall.EACCES
		}
		return listen(t), nil
	}
	service := newService(80)
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: 53, Protocol: corev1.ProtocolUDP})
	if address := ensure(t, p, service); address != "localhost:80" || !slices.Equal(opened, []string{"127.0.0.1:80", "127.0.0.1:10080"}) {
		t.Errorf("published %s and opened %v", address, opened)
	}
	if len(events) != 2 || !strings.Contains(<-events, "PrivilegedPort") || !strings.Contains(<-events, "53/UDP") {
		t.Error("want a warning about each port")
	}
	service = newService(8080)
	service.Spec.LoadBalancerSourceRanges = []string{"10.0.0.0/8"}
	if ensure(t, p, service); len(events) != 1 || !strings.Contains(<-events, "loadBalancerSourceRanges is not enforced") {
		t.Error("want a warning about the source ranges")
	}
}

// setPods makes the Service's endpoints a Ready pod for each name, on a node of that name, and one that is not Ready.
func setPods(t *testing.T, store cache.Indexer, names ...string) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "web-1", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		Ports:      []discoveryv1.EndpointPort{{Name: new("")}},
	}
	for _, name := range append(names, "unready") {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			NodeName: &name, TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: name},
			Conditions: discoveryv1.EndpointConditions{Ready: new(name != "unready")},
		})
	}
	if err := store.Update(slice); err != nil {
		t.Fatal(err)
	}
}

func newStore() (cache.Indexer, endpoints) {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	return store, endpoints{listers.NewEndpointSliceLister(store)}
}

func TestRespondersFollowTheReadyPods(t *testing.T) {
	store, source := newStore()
	pods, service := hollowPods{newResponders(source), func(string, string) (bool, error) { return false, nil }}, newService(freePort(t))
	p, _ := testProvider(settings{}, pods)
	answers := func() []string {
		address, seen := ensure(t, p, service.DeepCopy()), []string{}
		for range 50 {
			if got, _ := exchange(address, []byte("GET / HTTP/1.0\r\n\r\n")); len(got) > 0 {
				seen = append(seen, string(got[bytes.LastIndexByte(got, '\n')+1:]))
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(seen)))
	}
	setPods(t, store, "a", "b")
	if got := answers(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("answers from %v", got)
	}
	service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	if got := answers(); len(got) != 1 {
		t.Errorf("with affinity, answers from %v", got)
	}
	setPods(t, store)
	pods.prune()
	if got := answers(); len(got)+len(pods.servers) != 0 {
		t.Errorf("with no ready pod, answers from %v and %d servers", got, len(pods.servers))
	}
}

func TestLocalTrafficGoesOnlyToNodesWithAReadyPod(t *testing.T) {
	store, source := newStore()
	setPods(t, store, "b")
	var nodes []*corev1.Node
	for _, name := range []string{"a", "b", "unready"} {
		nodes = append(nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: name}}},
		})
	}
	for policy, want := range map[corev1.ServiceExternalTrafficPolicy][]string{
		corev1.ServiceExternalTrafficPolicyCluster: {"a:30000", "b:30000", "unready:30000"},
		corev1.ServiceExternalTrafficPolicyLocal:   {"b:30000"},
	} {
		service := newService(80)
		service.Spec.ExternalTrafficPolicy = policy
		if got, err := (nodePorts{source}).addresses(service, service.Spec.Ports[0], nodes); !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v; want %v", policy, got, err, want)
		}
	}
}

package loadbalancer

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// responders stands in for hollow pods, which serve nothing. Each ready pod that
// traffic is sent to gets an HTTP server that answers with the pod's name.
type responders struct {
	endpoints

	mu      sync.Mutex
	servers map[types.NamespacedName]*http.Server
}

func newResponders(e endpoints) *responders {
	return &responders{endpoints: e, servers: map[types.NamespacedName]*http.Server{}}
}

// addresses returns one address, so that a large Service starts only the servers that it uses.
func (r *responders) addresses(service *corev1.Service, port corev1.ServicePort, _ []*corev1.Node) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := podNames(r.ready(service, port))
	if len(names) == 0 {
		return nil, nil
	}
	pod := types.NamespacedName{Namespace: service.Namespace, Name: inOrder(service, names)[0]}
	if r.servers[pod] == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		server := &http.Server{
			Addr:              listener.Addr().String(),
			ReadHeaderTimeout: time.Minute,
			Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pod.Name) }),
		}
		go func() { _ = server.Serve(listener) }()
		r.servers[pod] = server
	}
	return []string{r.servers[pod].Addr}, nil
}

func (r *responders) pruneUntilDone(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			r.prune()
		}
	}
}

// prune stops the servers, and breaks the connections, of pods that are no longer ready.
func (r *responders) prune() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.servers) == 0 {
		return
	}
	ready := map[types.NamespacedName]bool{}
	all, _ := r.lister.List(labels.Everything()) // a cache has no errors
	for _, slice := range all {
		for _, name := range podNames(readyIn(slice)) {
			ready[types.NamespacedName{Namespace: slice.Namespace, Name: name}] = true
		}
	}
	for pod, server := range r.servers {
		if !ready[pod] {
			_ = server.Close()
			delete(r.servers, pod)
		}
	}
}

func podNames(endpoints []discoveryv1.Endpoint) []string {
	var names []string
	for _, endpoint := range endpoints {
		if endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
			names = append(names, endpoint.TargetRef.Name)
		}
	}
	return names
}

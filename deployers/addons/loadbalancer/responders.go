package loadbalancer

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// responders stands in for simulated pods, which serve nothing. Each ready pod that
// traffic is sent to gets an HTTP server that answers with the pod's name.
type responders struct {
	endpoints

	mu      sync.Mutex
	servers map[types.NamespacedName]*http.Server
}

func newResponders(e endpoints) *responders {
	return &responders{endpoints: e, servers: map[types.NamespacedName]*http.Server{}}
}

// addressOf starts a pod's server if need be, so that a large Service has only those that it uses.
func (r *responders) addressOf(pod types.NamespacedName) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.servers[pod] == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		server := &http.Server{
			Addr:              listener.Addr().String(),
			ReadHeaderTimeout: time.Minute,
			Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pod.Name) }),
		}
		go func() { _ = server.Serve(listener) }()
		r.servers[pod] = server
	}
	return r.servers[pod].Addr, nil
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
		for _, endpoint := range readyIn(slice) {
			ready[types.NamespacedName{Namespace: slice.Namespace, Name: podName(endpoint)}] = true
		}
	}
	for pod, server := range r.servers {
		if !ready[pod] {
			_ = server.Close()
			delete(r.servers, pod)
		}
	}
}

// podName is empty for an endpoint that is no pod.
func podName(endpoint discoveryv1.Endpoint) string {
	if endpoint.TargetRef == nil || endpoint.TargetRef.Kind != "Pod" {
		return ""
	}
	return endpoint.TargetRef.Name
}

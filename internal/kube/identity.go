package kube

import (
	"context"
	"net/http"

	"k8s.io/client-go/kubernetes"
)

type nodeKey struct{}

// AsNode marks the requests under ctx as those of a node's kubelet. Only a ClientForNodes heeds that.
func AsNode(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, nodeKey{}, name)
}

// ClientForNodes is Client, except that a request marked by AsNode carries that node's token.
func ClientForNodes(kubeconfig string, token func(node string) string) (*kubernetes.Clientset, error) {
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return nodeTransport{next, token} })
	return typedClient(config)
}

type nodeTransport struct {
	next  http.RoundTripper
	token func(node string) string
}

func (t nodeTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if node, _ := r.Context().Value(nodeKey{}).(string); node != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+t.token(node))
	}
	return t.next.RoundTrip(r)
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t nodeTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

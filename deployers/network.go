package deployers

import "context"

// KubeProxyUser runs kube-proxy itself, and only for real pods and for steps in its
// network. A run that has such pods or steps gives it the program before it starts them.
type KubeProxyUser interface {
	UseKubeProxy(ctx context.Context, ref Ref, path string) error
}

// NetworkEnterer lets commands of this machine reach a cluster's pods, Services and their names.
type NetworkEnterer interface {
	// EnterNetwork returns the words to put before such a command, or why this machine cannot run one. It
	// needs no cluster yet. With lasting, what a successful command leaves running keeps that network.
	EnterNetwork(ctx context.Context, ref Ref, lasting bool) ([]string, error)
}

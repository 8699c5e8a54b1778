package deployers

import "context"

// KubeProxyUser runs kube-proxy itself, and only for real pods and for steps in its
// network. A run that has such pods or steps gives it the program before it starts them.
type KubeProxyUser interface {
	UseKubeProxy(ctx context.Context, ref Ref, path string) error
}

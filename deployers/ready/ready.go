// Package ready has the waits that a deployer's Up ends with. Each returns when
// ctx ends, with an error that says what it last saw.
package ready

import (
	"context"

	"github.com/kubetest/kubetest/internal/kube"
)

// API waits until the API server of a kubeconfig says that it is ready.
func API(ctx context.Context, kubeconfig string) error {
	client, err := kube.Client(kubeconfig)
	if err != nil {
		return err
	}
	return kube.WaitAPI(ctx, client)
}

// Cluster waits until the API server is ready, at least nodes nodes are Ready,
// and a pod is admitted and scheduled. That pod pulls no image, and is removed again.
func Cluster(ctx context.Context, kubeconfig string, nodes int) error {
	client, err := kube.Client(kubeconfig)
	if err != nil {
		return err
	}
	return kube.WaitUsable(ctx, client, nodes)
}

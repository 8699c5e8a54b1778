// Package existing tests a cluster that somebody else made, and never deletes it.
package existing

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/kube"
)

// Definition is --deployment=existing.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name:    "existing",
		Summary: "the cluster of --kubeconfig, which is never deleted",
		Options: []deployers.Option{
			{Key: "kubeconfig", Path: true, Required: true, Help: "the cluster's kubeconfig; --kubeconfig sets it"},
			{Key: "context", Help: "the context to use in place of the current one"},
			{Key: "features", Default: control.Containers, Help: "what the cluster has, comma-separated, such as Containers,LoadBalancer"},
		},
		New: func(deployers.Host) deployers.Deployer { return deployer{} },
	}
}

type deployer struct{}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	return d.Attach(ctx, ref, want)
}

// Attach copies the one context, so that tests can neither change the user's
// file nor follow it to another cluster.
func (deployer) Attach(ctx context.Context, ref deployers.Ref, _ deployers.Spec) (deployers.Cluster, error) {
	if ctx.Err() != nil {
		return deployers.Cluster{}, context.Cause(ctx)
	}
	path := ref.Options["kubeconfig"]
	config, err := kube.Load(path)
	if err != nil {
		return deployers.Cluster{}, err
	}
	if name := ref.Options["context"]; name != "" {
		config.CurrentContext = name
	}
	if err := api.MinifyConfig(config); err != nil {
		contexts := slices.Sorted(maps.Keys(config.Contexts))
		return deployers.Cluster{}, fmt.Errorf("%s: %w; choose one of its contexts %q with --option context=NAME", path, err, contexts)
	}
	if err := api.FlattenConfig(config); err != nil {
		return deployers.Cluster{}, fmt.Errorf("%s names a file that cannot be read: %w", path, err)
	}
	var cluster deployers.Cluster
	for _, name := range ref.Options.List("features") {
		cluster.Features = append(cluster.Features, control.Feature{Name: name})
	}
	return cluster, clientcmd.WriteToFile(*config, ref.Kubeconfig())
}

func (deployer) Down(context.Context, deployers.Ref) error { return nil }

package gke

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	e, err := d.connect(ctx, ref)
	if err != nil {
		return err
	}
	client, err := e.ownClient(ctx)
	if err != nil {
		return err
	}
	return e.Down(ctx, client, func(ctx context.Context) ([]cloud.Resource, error) {
		clusters, err := e.ours(ctx)
		return e.describe(clusters), err
	})
}

// ownClient asks GKE for the API server, since a sweep has no kubeconfig and a test may have switched its context.
// It returns nil if there is no such server.
func (e engine) ownClient(ctx context.Context) (kubernetes.Interface, error) {
	clusters, err := e.ours(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range clusters {
		if authority, err := authorityOf(c); err == nil {
			config := &rest.Config{Host: "https://" + c.Endpoint, QPS: -1, UserAgent: "kubetest", WarningHandler: rest.NoWarnings{}}
			config.CAData = authority
			return cloud.ClientFor(config, e.Authorize)
		}
	}
	return nil, nil
}

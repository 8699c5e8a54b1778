package gce

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"

	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
	"github.com/kubetest/kubetest/internal/kube"
)

func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	project, err := google.Connect(ctx, d.Deployer.Host, ref)
	if err != nil {
		return err
	}
	client, err := instances{project}.ownClient(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !google.IsNotFound(err) {
		project.Log.Warn("the cluster's controllers cannot be asked to remove their balancers: " + err.Error())
	}
	return project.Down(ctx, client, nil)
}

// ownClient refuses a kubeconfig that does not lead to the cluster's own address: a test may have switched its context.
func (c instances) ownClient(ctx context.Context) (kubernetes.Interface, error) {
	config, err := kube.Config(c.Ref.Kubeconfig())
	if err != nil {
		return nil, err
	}
	reserved, err := google.Get(ctx, c.Project, c.Compute.Addresses.Get(c.ID, c.Region(), c.balancerName()))
	if err != nil {
		return nil, fmt.Errorf("read the address: %w", err)
	}
	if config.Host != "https://"+net.JoinHostPort(reserved.Address, strconv.Itoa(kubeadm.APIPort)) {
		return nil, fmt.Errorf("the kubeconfig leads to %s, which is not this cluster", config.Host)
	}
	return cloud.ClientFor(config, nil)
}

package local

import (
	"context"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/upgradefault"
	"github.com/kubetest/kubetest/internal/kube"
)

// These are the control plane's abilities, inside the daemon.

func (c *cluster) Replicas(context.Context, deployers.Ref) ([]control.Replica, error) {
	return c.plane.Replicas(), nil
}

func (c *cluster) AddReplica(ctx context.Context, _ deployers.Ref, zone string) (control.Replica, error) {
	return c.plane.AddReplica(ctx, zone)
}

func (c *cluster) RemoveReplica(ctx context.Context, _ deployers.Ref, name string) error {
	return c.plane.RemoveReplica(ctx, name)
}

func (c *cluster) StopComponent(ctx context.Context, _ deployers.Ref, component string) error {
	return c.plane.StopComponent(ctx, component)
}

func (c *cluster) StartComponent(ctx context.Context, _ deployers.Ref, component string) error {
	return c.plane.StartComponent(ctx, component)
}

func (c *cluster) Upgrade(ctx context.Context, ref deployers.Ref, to deployers.Upgrade) error {
	if !to.ControlPlaneOnly {
		if err := kube.CheckReady(ctx, c.client, c.fleet.Names()); err != nil {
			return err
		}
	}
	version, err := c.plane.Upgrade(ctx, to.Spec.Binaries)
	if err == nil {
		err = upgradefault.Inject(ctx, c.client, ref.Options)
	}
	if err != nil || to.ControlPlaneOnly {
		return err
	}
	c.runtime.UseProxy(to.Spec.Binaries[kubeProxy])
	return kube.UpgradeNodes(ctx, c.client, c.fleet.Names(), version, c.fleet.UpgradeNode)
}

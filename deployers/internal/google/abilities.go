package google

import (
	"context"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
)

// Timeouts is the profile of Google's balancers and disks.
func Timeouts() control.Timeouts {
	return control.Timeouts{
		control.LoadBalancerCreate: 15 * time.Minute,
		control.LoadBalancerLag:    2 * time.Minute,
		control.DiskDetach:         10 * time.Minute,
	}
}

// Abilities is a deployers.DiskManager for a deployer to embed.
type Abilities struct{ Host deployers.Host }

// Disk is Compute Engine's view of a disk.
func (a Abilities) Disk(ctx context.Context, ref deployers.Ref, handle string) (control.Disk, error) {
	p, err := Connect(ctx, a.Host, ref)
	if err != nil {
		return control.Disk{}, err
	}
	return p.disk(ctx, handle)
}

// DetachDisk detaches a disk by force.
func (a Abilities) DetachDisk(ctx context.Context, ref deployers.Ref, handle, node string) error {
	p, err := Connect(ctx, a.Host, ref)
	if err != nil {
		return err
	}
	return p.detachDisk(ctx, handle, node)
}

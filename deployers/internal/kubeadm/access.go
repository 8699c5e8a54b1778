package kubeadm

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// admit lets the machines through to the API server when api-from narrows it, since
// they reach its balancer from their public addresses. A cloud's list can lag, so
// it is given those that have just started.
func (c *cluster) admit(ctx context.Context, started ...Machine) error {
	ranges := cloud.Ranges(c.ref.Options, cloud.OptionAPIFrom)
	if len(ranges) == 0 {
		return nil
	}
	machines, err := c.cloud.List(ctx)
	if err != nil {
		return err
	}
	for _, m := range append(machines, started...) {
		if m.Address != "" {
			ranges = append(ranges, m.Address+"/32")
		}
	}
	slices.Sort(ranges)
	if err := c.cloud.AllowAPI(ctx, slices.Compact(ranges)); err != nil {
		return fmt.Errorf("let the machines reach the API server: %w", err)
	}
	return nil
}

// eraseScript is for a replica that has joined. Its script holds the cluster's keys.
func (c *cluster) eraseScript(ctx context.Context, m Machine) error {
	if err := c.cloud.EraseScript(ctx, m); err != nil {
		return fmt.Errorf("take the cluster's keys out of the metadata of %s: %w", m.Name, err)
	}
	return nil
}

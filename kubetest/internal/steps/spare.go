package steps

import (
	"context"
	"sync"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// spareDelay lets a short run end before the next spare competes with it for the machine.
const spareDelay = 2 * time.Second

func takeSpare(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster) (bool, error) {
	if !r.Job.Clusters.Spare {
		return false, nil
	}
	order, err := c.OrderSpare(ctx, t, impliedAddons(r, c))
	if err != nil {
		return false, err
	}
	return order.Take(ctx, t)
}

// leaveSpare has a spare like the cluster brought up in the background. That it cannot be fails nothing.
func leaveSpare(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster) {
	if !r.Job.Clusters.Spare {
		return
	}
	order, err := c.OrderSpare(ctx, t, impliedAddons(r, c))
	place := sync.OnceFunc(func() {
		if err == nil && !r.Stopping() {
			err = order.Place(context.WithoutCancel(ctx), len(r.Clusters))
		}
		if err != nil {
			r.Noticef("no spare is left for the next run: %v", err)
		}
	})
	if r.Job.Tests.Fresh {
		place()
		return
	}
	timer := time.AfterFunc(spareDelay, place)
	r.AfterWork(func(context.Context) {
		timer.Stop()
		place()
	})
}

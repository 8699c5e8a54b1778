package steps

import (
	"context"
	"sync"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// spareDelay lets a short run end before the next spare competes with it for the machine.
const spareDelay = 2 * time.Second

func (m maker) takeSpare(ctx context.Context, t runner.Task, c *cluster.Handle) (bool, error) {
	if m.spares == 0 {
		return false, nil
	}
	order, err := c.OrderSpare(ctx, t, m.implied(c))
	if err != nil {
		return false, err
	}
	return order.Take(ctx, t)
}

// leaveSpare has a spare like the cluster brought up in the background. That it cannot be fails nothing.
func (m maker) leaveSpare(ctx context.Context, t runner.Task, site *Site, wasSpare bool) {
	if m.spares == 0 {
		return
	}
	order, err := site.Cluster.OrderSpare(ctx, t, m.implied(site.Cluster))
	stopping, _ := t.Signals()
	place := sync.OnceFunc(func() {
		select {
		case <-stopping:
			return
		default:
		}
		if err == nil && !wasSpare { // a cluster that was a spare has shown that one can be made
			err = order.Check(context.WithoutCancel(ctx), t)
		}
		if err == nil {
			err = order.Place(context.WithoutCancel(ctx), m.spares)
		}
		if err != nil {
			t.Noticef("no spare is left for the next run: %v", err)
		}
	})
	if m.fresh {
		place()
		return
	}
	timer := time.AfterFunc(spareDelay, place)
	site.AtEnd(func(context.Context) {
		timer.Stop()
		place()
	})
}

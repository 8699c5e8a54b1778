package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

const downAttempts = 3

// Down removes the add-ons, the cluster and its processes. Only what failed is tried again, so a Down that worked runs once.
func (c *Handle) Down(ctx context.Context, t runner.Task) error {
	if c.entry.Gone {
		c.gone = true
		return nil
	}
	defer c.change()()
	ctx, cancel := c.lease.guard(ctx)
	defer cancel()
	if err := c.confirmLease(ctx); err != nil {
		return err
	}
	c.entry.Phase, c.entry.Holder = ledger.Removing, c.holder(ledger.Remove)
	_ = c.entry.Save() // a full disk must not stop Down

	ref := c.entry.Ref
	var pending []func(context.Context) error
	for _, installer := range c.installers(t.Host) {
		pending = append(pending, func(ctx context.Context) error { return installer.Remove(ctx, ref) })
	}
	pending = append(pending, func(ctx context.Context) error {
		if err := c.Deployer.New(t.Host).Down(ctx, ref); err != nil {
			return err
		}
		return proc.Reap(ctx, ref.ID)
	})

	var last error
	attempt := 0
	backoff := wait.Backoff{Steps: downAttempts, Duration: 500 * time.Millisecond, Factor: 2}
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (bool, error) {
		tried := pending
		pending, last, attempt = nil, nil, attempt+1
		for _, remove := range tried {
			if err := remove(ctx); err != nil {
				pending, last = append(pending, remove), errors.Join(last, err)
			}
		}
		if last != nil && attempt < downAttempts && ctx.Err() == nil {
			t.Log.Warn(fmt.Sprintf("removing cluster %s failed, and is tried again: %v", c.name, last))
		}
		return last == nil, nil
	})
	if last != nil {
		return fmt.Errorf("attempt %d: %w", attempt, last)
	}
	c.gone = err == nil
	return err
}

// Forget drops the record of a cluster that is gone, so that the handle can create another of its name.
func (c *Handle) Forget(ctx context.Context) error {
	if c.owes {
		return fmt.Errorf("cluster %s is not replaced, since a cleanup has yet to run", c.name)
	}
	c.lease.stop()
	err := c.delete(ctx)
	c.entry, c.lease, c.Exported, c.outcome, c.usable, c.gone, c.version = nil, nil, nil, untouched, false, false, ""
	c.layers = layers{}
	c.replaced++
	c.draft = ledger.Record{Ref: c.newRef(c.name, "ID", time.Now())}
	return err
}

func (c *Handle) delete(ctx context.Context) error {
	return errors.Join(c.releaseLease(ctx), c.dismissKeeper(ctx), c.entry.Delete())
}

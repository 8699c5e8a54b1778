package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/signals/proc"
)

// outcome is what the run does with a cluster in the end.
type outcome int

const (
	untouched outcome = iota // we only shared it
	forgotten                // nothing of ours exists
	kept
	removed
)

// Decide settles, once, what teardown does with the cluster, and tells the ledger in case we die.
// failed says that the run failed, and not by a signal.
func (c *Handle) Decide(failed bool) {
	if c.entry == nil {
		return
	}
	c.outcome = decide(c.entry.Record, c.manager.Journal.ID, failed && c.Policy.KeepOnFailure)
	if c.outcome == kept && !c.entry.Stays() {
		c.entry.Holder.Fate = ledger.Debug
		_ = c.entry.Save() // Release saves again, and reports a failure
	}
}

// decide says what a run does with a cluster at its end. debug asks to keep it for a look at a failure.
func decide(record ledger.Record, run string, debug bool) outcome {
	switch holder := record.Holder; {
	case holder == nil || holder.Run != run:
		return untouched
	case holder.Fate == ledger.Forget || record.Phase == ledger.Reserved:
		return forgotten
	case record.Phase == ledger.Removing:
		return removed
	case debug || record.Stays():
		return kept
	default:
		return removed
	}
}

// ToRemove reports whether Down is to run.
func (c *Handle) ToRemove() bool { return c.MayExist() && c.outcome == removed }

// ToCleanUp reports whether this run is the last to use the cluster, be it ours or not.
func (c *Handle) ToCleanUp() bool {
	return c.MayExist() && (c.outcome == removed || c.outcome == forgotten)
}

// Release leaves the ledger true once the last teardown step is over. A cluster that
// stays is announced with rerun, the command that repeats the run on it.
func (c *Handle) Release(ctx context.Context, rerun []string) {
	if c.changing.Load() > 0 {
		c.manager.Reporter.Problem(events.Leaked, fmt.Errorf("cluster %s cannot be removed beside a call that still runs; "+
			"the guardian removes it once this process has ended, and \"kubetest sweep\" confirms it", c.name))
	} else if c.entry != nil {
		if err := c.release(ctx, rerun); err != nil {
			c.manager.Reporter.Problem(events.Infrastructure, fmt.Errorf("cluster %s: %w", c.name, err))
		}
	}
}

func (c *Handle) release(ctx context.Context, rerun []string) error {
	defer c.entry.Close()
	c.lease.stop()
	if c.damaged != nil && c.outcome != untouched && c.outcome != kept {
		c.manager.Reporter.Problem(events.Leaked, fmt.Errorf("a cleanup of cluster %s may not have run: %w", c.name, c.damaged))
	}
	switch {
	case c.outcome == untouched:
		c.announceKept(rerun)
		c.entry.Close()
		if c.extended && !c.manager.Environment.Ledger.InUse(c.name) {
			_ = c.endAt(ctx, c.entry.Expires) // one that does not answer has ended already
		}
		return nil
	case c.owes && !c.lease.isLost() && (c.gone || c.outcome == forgotten):
		err := errors.Join(proc.Reap(ctx, c.entry.Ref.ID), c.releaseLease(ctx), c.dismissKeeper(ctx))
		record := &c.entry.Record
		record.Phase, record.Gone, record.Holder, record.Expires, record.Ref.Lease = ledger.Removing, true, nil, time.Now(), nil
		c.manager.Reporter.Noticef("the record of cluster %s is kept for its cleanups; run them with \"kubetest sweep\"", c.name)
		return errors.Join(err, c.entry.Save())
	case c.outcome == forgotten && c.entry.Phase != ledger.Reserved:
		return errors.Join(proc.Reap(ctx, c.entry.Ref.ID), c.delete(ctx)) // what set-up steps left running
	case c.outcome == forgotten || c.gone || c.lease.isLost():
		return c.delete(ctx)
	case c.outcome == kept:
		c.entry.Holder, c.entry.Expires = nil, after(time.Now(), c.entry.Holder.TTL)
		c.announceKept(rerun)
		_ = c.endAt(ctx, c.entry.Expires)
		return errors.Join(c.entry.Save(), c.postKeeper(ctx))
	default:
		c.entry.Holder, c.entry.Expires = nil, time.Now()
		err := c.releaseLease(ctx)
		c.manager.Reporter.Noticef("cluster %s may still exist. Its record is kept: try again with \"kubetest sweep\" or \"%s\"",
			c.name, RemoveCommand(c.name))
		return errors.Join(err, c.entry.Save())
	}
}

// Extend keeps a cluster that ends by itself from doing so while this run uses it.
func (c *Handle) Extend(ctx context.Context, by time.Duration) {
	if until := time.Now().Add(by); !c.entry.Expires.IsZero() && c.entry.Expires.Before(until) {
		c.extended = c.endAt(ctx, until) == nil // Check reports one that does not answer
	}
}

// endAt tells a cluster that ends by itself when to.
func (c *Handle) endAt(ctx context.Context, expires time.Time) error {
	expirer, ok := As[deployers.Expirer](c, c.manager.Environment.SilentHost())
	if !ok || c.entry.Phase != ledger.Up {
		return nil
	}
	ref := c.entry.Ref
	ref.Expires = expires
	return expirer.SetExpiry(ctx, ref)
}

func (c *Handle) announceKept(rerun []string) {
	event := c.event()
	event.Kept = &events.Kept{Kubeconfig: c.entry.Ref.Kubeconfig(), Remove: RemoveCommand(c.name), Expires: c.entry.Expires, Rerun: rerun}
	c.manager.Reporter.Emit(events.Event{Cluster: event})
}

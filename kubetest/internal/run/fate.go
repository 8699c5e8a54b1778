package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// ending is what the run does with a cluster.
type ending int

const (
	untouched ending = iota // we only shared it
	forgotten               // nothing of ours exists
	kept
	removed
)

// settleFate decides, once, what teardown does with a cluster, and tells the ledger in case we die.
func (e *execution) settleFate(c *cluster) {
	if c.fate = e.decide(c); c.fate == kept && !c.entry.Stays() {
		c.entry.Holder.Fate = ledger.Debug
		_ = c.entry.Save() // releaseCluster saves again, and reports a failure
	}
}

func (e *execution) decide(c *cluster) ending {
	if c.entry == nil {
		return untouched
	}
	switch holder := c.entry.Holder; {
	case holder == nil || holder.Run != e.journal.ID:
		return untouched
	case holder.Fate == ledger.Forget || c.entry.Phase == ledger.Reserved:
		return forgotten
	case c.entry.Phase == ledger.Removing:
		return removed
	case e.Clusters.KeepOnFailure && !closed(e.stopping) && e.failed.Load():
		return kept
	case c.entry.Stays():
		return kept
	default:
		return removed
	}
}

// releaseClusters leaves the ledger true once the last teardown step is over.
func (e *execution) releaseClusters(ctx context.Context) {
	for _, c := range e.clusters {
		if c.stuck {
			e.problem(events.Leaked, fmt.Errorf("cluster %s cannot be removed beside a call that still runs; the guardian removes it once this process has ended, and \"kubetest sweep\" confirms it", c.name))
		} else if c.entry != nil {
			if err := e.releaseCluster(ctx, c); err != nil {
				e.problem(events.Infrastructure, fmt.Errorf("cluster %s: %w", c.name, err))
			}
		}
	}
}

func (e *execution) releaseCluster(ctx context.Context, c *cluster) error {
	defer c.entry.Close()
	c.lease.stop()
	switch {
	case c.fate == untouched:
		e.announceKept(c)
		return nil
	case c.fate == forgotten || c.gone || c.lease.isLost():
		return errors.Join(e.releaseLease(ctx, c), c.entry.Delete())
	case c.fate == kept:
		ttl := c.entry.Holder.TTL
		c.entry.Holder, c.entry.Expires = nil, time.Time{}
		if ttl > 0 {
			c.entry.Expires = time.Now().Add(ttl)
		}
		e.announceKept(c)
		return c.entry.Save()
	default:
		c.entry.Holder, c.entry.Expires = nil, time.Now()
		err := e.releaseLease(ctx, c)
		e.notice("cluster %s may still exist. Its record is kept: try again with \"kubetest sweep\" or \"%s\"", c.name, removeCommand(c.name))
		return errors.Join(err, c.entry.Save())
	}
}

func (e *execution) announceKept(c *cluster) {
	event := clusterEvent(c)
	event.Kept = &events.Kept{Kubeconfig: c.entry.Ref.Kubeconfig(), Remove: removeCommand(c.name), Expires: c.entry.Expires}
	e.book.Emit(events.Event{Cluster: event})
	if lease := c.entry.Ref.Lease; lease != nil {
		e.notice("nothing renews the lease on %s until the next kubetest command for cluster %s; if it lapses first, the lender removes the cluster", lease.Resource, c.name)
	}
}

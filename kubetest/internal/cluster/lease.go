package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

const (
	leaseCallTime    = 30 * time.Second
	defaultHeartbeat = 5 * time.Minute
)

// heartbeat keeps a lease until it is stopped. Its methods accept nil, which is no lease.
type heartbeat struct {
	leaser deployers.Leaser
	lease  deployers.Lease
	held   context.Context // ends when the lease is lost
	lose   context.CancelCauseFunc
	cancel func()
	done   chan struct{}
}

func (h *heartbeat) isLost() bool { return h != nil && h.held.Err() != nil }

// guard returns a context that also ends when the lease is lost.
func (h *heartbeat) guard(ctx context.Context) (context.Context, func()) {
	if h == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(h.held, func() { cancel(context.Cause(h.held)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (h *heartbeat) stop() {
	if h != nil {
		h.cancel()
		<-h.done
	}
}

func (c *Handle) acquireLease(ctx context.Context, t runner.Task) error {
	leaser, ok := As[deployers.Leaser](c, t.Host)
	if !ok {
		return nil
	}
	lease, err := leaser.Acquire(ctx, c.entry.Ref)
	if err != nil || lease == nil {
		return err
	}
	c.entry.Ref.Lease = lease
	t.Metadata("leased-project", lease.Resource)
	err = c.entry.SaveDurably()
	c.KeepLease()
	return err
}

// KeepLease renews the cluster's lease at once, if it has one, and then until teardown is over.
func (c *Handle) KeepLease() {
	if c.entry == nil || c.entry.Ref.Lease == nil {
		return
	}
	leaser, ok := As[deployers.Leaser](c, c.manager.Environment.SilentHost())
	if !ok {
		return
	}
	h := &heartbeat{leaser: leaser, lease: *c.entry.Ref.Lease, done: make(chan struct{})}
	h.held, h.lose = context.WithCancelCause(context.Background())
	ctx, cancel := context.WithCancel(h.held)
	h.cancel, c.lease = cancel, h
	beat := func() {
		if err := c.renew(ctx, h); err != nil && ctx.Err() == nil {
			c.manager.Reporter.Noticef("the lease on %s was not renewed, and is tried again: %v", h.lease.Resource, err)
		}
	}
	beat()
	go func() {
		defer close(h.done)
		ticker := time.NewTicker(cmp.Or(h.lease.Heartbeat, defaultHeartbeat))
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				beat()
			}
		}
	}()
}

func (c *Handle) renew(ctx context.Context, h *heartbeat) error {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTime)
	defer cancel()
	err := h.leaser.Renew(ctx, h.lease)
	if errors.Is(err, deployers.ErrLeaseLost) && !h.isLost() {
		h.lose(err)
		c.manager.Reporter.Abort(events.Infrastructure, fmt.Errorf("%w. Nothing more is deleted in %s, "+
			"which may be another job's now; its lender cleans it", err, h.lease.Resource))
	}
	return err
}

// confirmLease makes sure, before anything is deleted, that the account is still ours.
func (c *Handle) confirmLease(ctx context.Context) error {
	if h := c.lease; h != nil {
		if err := c.renew(ctx, h); err != nil {
			return fmt.Errorf("nothing was deleted, since the lease on %s cannot be confirmed: %w", h.lease.Resource, err)
		}
	}
	return nil
}

func (c *Handle) releaseLease(ctx context.Context) error {
	if c.lease == nil || c.lease.isLost() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, leaseCallTime)
	defer cancel()
	return c.lease.leaser.Release(ctx, c.lease.lease)
}

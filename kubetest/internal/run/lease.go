package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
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

func (e *execution) acquireLease(ctx context.Context, t task) error {
	c := t.cluster
	leaser, ok := t.deployer().(deployers.Leaser)
	if !ok {
		return nil
	}
	lease, err := leaser.Acquire(ctx, c.entry.Ref)
	if err != nil || lease == nil {
		return err
	}
	c.entry.Ref.Lease = lease
	e.metadata("leased-project", lease.Resource)
	err = c.entry.SaveDurably()
	e.startHeartbeat(c)
	return err
}

// startHeartbeat renews the cluster's lease at once, if it has one, and then until teardown is over.
func (e *execution) startHeartbeat(c *cluster) {
	leaser, ok := c.deployer.New(e.machine.SilentHost()).(deployers.Leaser)
	if !ok || c.entry.Ref.Lease == nil {
		return
	}
	h := &heartbeat{leaser: leaser, lease: *c.entry.Ref.Lease, done: make(chan struct{})}
	h.held, h.lose = context.WithCancelCause(context.Background())
	ctx, cancel := context.WithCancel(h.held)
	h.cancel, c.lease = cancel, h
	beat := func() {
		if err := e.renew(ctx, h); err != nil && ctx.Err() == nil {
			e.notice("the lease on %s was not renewed, and is tried again: %v", h.lease.Resource, err)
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

func (e *execution) renew(ctx context.Context, h *heartbeat) error {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTime)
	defer cancel()
	err := h.leaser.Renew(ctx, h.lease)
	if errors.Is(err, deployers.ErrLeaseLost) && !h.isLost() {
		h.lose(err)
		e.abort(events.Infrastructure, fmt.Errorf("%w. Nothing more is deleted in %s, which may be another job's now; its lender cleans it", err, h.lease.Resource))
	}
	return err
}

// confirmLease makes sure, before anything is deleted, that the account is still ours.
func (e *execution) confirmLease(ctx context.Context, t task) error {
	if h := t.cluster.lease; h != nil {
		if err := e.renew(ctx, h); err != nil {
			return fmt.Errorf("nothing was deleted, since the lease on %s cannot be confirmed: %w", h.lease.Resource, err)
		}
	}
	return nil
}

func (e *execution) releaseLease(ctx context.Context, c *cluster) error {
	if c.lease == nil || c.lease.isLost() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, leaseCallTime)
	defer cancel()
	return c.lease.leaser.Release(ctx, c.lease.lease)
}

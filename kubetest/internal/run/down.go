package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	downAttempts = 3
	downPause    = 500 * time.Millisecond // doubled after each attempt
)

func (e *execution) down(ctx context.Context, t task) error {
	c := t.cluster
	ctx, cancel := c.lease.guard(ctx)
	defer cancel()
	if err := e.confirmLease(ctx, t); err != nil {
		return err
	}
	c.entry.Phase = ledger.Removing
	_ = c.entry.Save() // a full disk must not stop Down, and the older record asks for it too

	// Only what failed is tried again, so that a Down that worked runs once.
	pending := []func(context.Context) error{}
	ref := c.entry.Ref
	for _, installer := range e.installers(t) {
		pending = append(pending, func(ctx context.Context) error { return installer.Remove(ctx, ref) })
	}
	pending = append(pending, func(ctx context.Context) error {
		if err := t.deployer().Down(ctx, ref); err != nil {
			return err
		}
		return proc.Reap(ctx, ref.ID)
	})
	for attempt, pause := 1, downPause; ; attempt, pause = attempt+1, pause*2 {
		var failed []func(context.Context) error
		var errs []error
		for _, remove := range pending {
			if err := remove(ctx); err != nil {
				failed, errs = append(failed, remove), append(errs, err)
			}
		}
		if pending = failed; len(pending) == 0 {
			c.gone = true
			return nil
		}
		err := errors.Join(errs...)
		if attempt == downAttempts || ctx.Err() != nil {
			return fmt.Errorf("attempt %d: %w", attempt, err)
		}
		t.host.Log.Warn(fmt.Sprintf("removing cluster %s failed, and is tried again: %v", c.name, err))
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

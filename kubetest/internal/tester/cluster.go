package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A cluster is given up only after several probes: a busy one may miss one.
	probes       = 3
	probeTimeout = 10 * time.Second
	probePause   = 500 * time.Millisecond
)

// watchedTarget is a Target whose context ends when it dies.
type watchedTarget struct {
	Target
	ctx     context.Context
	cancel  context.CancelCauseFunc
	parent  context.Context
	retired atomic.Bool // it has died and given its work back
	// busy holds a lock for each package, whose specs and plain tests may share ports and files.
	busy sync.Map
}

type deathError struct{ error }

func (e deathError) Unwrap() error { return e.error }

func watchTarget(ctx context.Context, target Target) *watchedTarget {
	c := &watchedTarget{parent: ctx}
	c.watch(target)
	return c
}

func (c *watchedTarget) watch(target Target) {
	ctx, cancel := context.WithCancelCause(c.parent)
	c.Target, c.ctx, c.cancel = target, ctx, cancel
	go func() {
		select {
		case err := <-target.Dead:
			cancel(deathOf(target, err))
		case <-ctx.Done():
		}
	}()
}

// replace takes a new cluster in this one's place. Without one, it is dead.
func (c *watchedTarget) replace(fresh func(context.Context, Target) (Target, error)) {
	c.release() // its end is no death
	target, err := fresh(c.parent, c.Target)
	if err != nil {
		c.watch(Target{Name: c.Name})
		c.cancel(deathError{fmt.Errorf("cluster %s was not replaced: %w", c.Name, err)})
		return
	}
	c.watch(target)
}

func (c *watchedTarget) release() { c.cancel(nil) }

func deathOf(target Target, err error) error {
	return deathError{fmt.Errorf("cluster %s died: %w", target.Name, cmp.Or(err, errors.New("it is gone")))}
}

// death returns why the cluster died, or nil.
func (c *watchedTarget) death() error {
	if err, died := errors.AsType[deathError](context.Cause(c.ctx)); died {
		return err
	}
	return nil
}

// examine finds out whether the cluster is still alive.
func (c *watchedTarget) examine() {
	select {
	case err := <-c.Dead:
		c.cancel(deathOf(c.Target, err))
	default:
	}
	for try := 1; c.Probe != nil && c.ctx.Err() == nil; try++ {
		ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
		err := c.Probe(ctx)
		cancel()
		if err == nil {
			return
		}
		if try == probes {
			c.cancel(deathOf(c.Target, err))
		}
		select {
		case <-time.After(probePause):
		case <-c.ctx.Done():
		}
	}
}

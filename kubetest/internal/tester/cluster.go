package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// A cluster is given up only after several probes: a busy one may miss one.
	probes       = 3
	probeTimeout = 10 * time.Second
	probePause   = 500 * time.Millisecond
)

// cluster is a Target whose context ends when it dies.
type cluster struct {
	Target
	ctx     context.Context
	cancel  context.CancelCauseFunc
	retired bool // it has died and given its work back
}

type deathError struct{ error }

func watchCluster(ctx context.Context, target Target) *cluster {
	c := &cluster{Target: target}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	go func() {
		select {
		case err := <-target.Dead:
			c.die(cmp.Or(err, errors.New("it is gone")))
		case <-c.ctx.Done():
		}
	}()
	return c
}

func (c *cluster) release() { c.cancel(nil) }

func (c *cluster) die(err error) {
	c.cancel(deathError{fmt.Errorf("cluster %s died: %w", c.Name, err)})
}

// death returns why the cluster died, or nil.
func (c *cluster) death() error {
	if err, died := errors.AsType[deathError](context.Cause(c.ctx)); died {
		return err
	}
	return nil
}

// examine finds out whether the cluster is still alive.
func (c *cluster) examine() {
	for try := 1; c.Probe != nil && c.ctx.Err() == nil; try++ {
		ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
		err := c.Probe(ctx)
		cancel()
		if err == nil {
			return
		}
		if try == probes {
			c.die(err)
		}
		select {
		case <-time.After(probePause):
		case <-c.ctx.Done():
		}
	}
}

package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/signals/proc"
)

// DefaultReadyTime is many times what a component takes to become ready on a busy machine.
const DefaultReadyTime = 90 * time.Second

// readyTime has a minute more for each thousand nodes, which register while the components start.
func (p *Plane) readyTime() time.Duration {
	return cmp.Or(p.config.ReadyTime, DefaultReadyTime+time.Duration(p.config.Nodes/1000)*time.Minute)
}

// awaitReady runs wait, which waits for the named component. When that takes too long, the error ends with the component's log.
func (p *Plane) awaitReady(ctx context.Context, name string, wait func(context.Context) error) error {
	late := fmt.Errorf("gave up after %v", p.readyTime())
	ctx, cancel := context.WithTimeoutCause(ctx, p.readyTime(), late)
	defer cancel()
	err := wait(ctx)
	if err != nil && errors.Is(context.Cause(ctx), late) {
		return fmt.Errorf("%s did not become ready: %w\nthe end of its log:\n%s", name, err, proc.Tail(p.logPath(name)))
	}
	return err
}

// awaitWork is awaitReady for a component that can begin only once the API server is ready.
func (p *Plane) awaitWork(ctx context.Context, name string, wait func(context.Context) error) error {
	select {
	case <-p.endpoint.reached[ready]:
		return p.awaitReady(ctx, name, wait)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

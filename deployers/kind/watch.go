package kind

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

const (
	watchInterval = 5 * time.Second
	// engineFailures in a row mean that the engine is gone, not busy.
	engineFailures = 3
)

// Watch reports a container that stopped or vanished, unless StopNode stopped it.
func (d deployer) Watch(ctx context.Context, ref deployers.Ref) error {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if err != nil && ctx.Err() == nil {
		return err
	}
	var known, suspects []string
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
		containers, err := engine.Containers(ctx, kindnode.OwnerLabel+"="+ref.ID)
		if err != nil {
			if failures++; failures == engineFailures && ctx.Err() == nil {
				return fmt.Errorf("the container engine stopped answering: %w", err)
			}
			continue
		}
		if failures = 0; len(containers) == 0 {
			return fmt.Errorf("the containers of %s were removed", ref.Name)
		}
		if known == nil {
			known = names(containers)
		}
		// Seeing it twice rules out a node that was being restarted.
		down := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
			return slices.Contains(containers, kindnode.Node{Name: name, Running: true}) || stoppedByUs(ref, name)
		})
		for _, name := range down {
			if slices.Contains(suspects, name) {
				return fmt.Errorf("the container %s is no longer running", name)
			}
		}
		suspects = down
	}
}

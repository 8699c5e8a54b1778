package cloud

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Resource is one thing that exists in a cloud.
type Resource struct {
	Kind, Name string
	Mark       Mark
	// Stage orders the teardown, from MachineStage up. A stage is deleted in parallel.
	Stage int
	// Evidence says that other resources are recognised by this one, which must therefore outlast them.
	Evidence bool
	// Delete returns when the resource is gone, or wraps ErrBusy.
	Delete func(context.Context) error
}

// MachineStage holds whatever runs the cluster's controllers. Until it is gone, they can create more.
const MachineStage = 0

// ErrBusy means that a resource cannot be deleted yet.
var ErrBusy = errors.New("still in use")

func (r Resource) String() string { return r.Kind + " " + r.Name }

// Lines describes resources for deployers.ResourceLister.
func Lines(resources []Resource) []string {
	lines := make([]string, len(resources))
	for i, resource := range resources {
		lines[i] = resource.String()
	}
	slices.Sort(lines)
	return lines
}

// Teardown deletes what list returns, stage by stage, until list has come back
// empty twice: a cloud's listings can lag behind its changes. When something
// cannot be deleted, the rest still is.
func Teardown(ctx context.Context, log *slog.Logger, backoff Backoff, list func(context.Context) ([]Resource, error)) error {
	var last error
	for empty := 0; ; {
		resources, err := list(ctx)
		if err != nil {
			return errors.Join(fmt.Errorf("list what is left: %w", err), last)
		}
		rest := 0
		if len(resources) == 0 {
			if empty++; empty == 2 {
				return nil
			}
			rest, last = 3, nil
		} else {
			busy, failed := deleteStages(ctx, log, resources)
			if failed != nil {
				return errors.Join(failed, busy)
			}
			empty, last = 0, errors.New("last saw "+summary(resources))
			if busy != nil {
				log.Debug("waiting: " + busy.Error())
				rest, last = 5, busy
			}
		}
		if err := backoff.Pause(ctx, max(rest, 1)); err != nil {
			return errors.Join(err, last)
		}
	}
}

// deleteStages goes as far as is useful before the cloud must be listed again.
func deleteStages(ctx context.Context, log *slog.Logger, resources []Resource) (busy, failed error) {
	stages := map[int][]Resource{}
	final := 0
	for _, resource := range resources {
		stages[resource.Stage] = append(stages[resource.Stage], resource)
		final = max(final, resource.Stage)
	}
	var mu sync.Mutex
	for stage := MachineStage; stage <= final && ctx.Err() == nil; stage++ {
		doomed := slices.DeleteFunc(stages[stage], func(r Resource) bool { return r.Evidence && (failed != nil || busy != nil) })
		if len(doomed) == 0 {
			continue
		}
		log.Info("deleting " + summary(doomed))
		var group errgroup.Group
		group.SetLimit(32)
		for _, resource := range doomed {
			group.Go(func() error {
				err := resource.Delete(ctx)
				mu.Lock()
				defer mu.Unlock()
				if errors.Is(err, ErrBusy) {
					busy = errors.Join(busy, fmt.Errorf("delete %s: %w", resource, err))
				} else if err != nil {
					failed = errors.Join(failed, fmt.Errorf("delete %s: %w", resource, err))
				}
				return nil
			})
		}
		_ = group.Wait() // the errors are gathered above
		if stage == MachineStage && failed == nil {
			break
		}
	}
	return busy, failed
}

func summary(resources []Resource) string {
	lines := Lines(resources)
	if len(lines) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(lines[:3], ", "), len(lines)-3)
	}
	return strings.Join(lines, ", ")
}

// Gather runs listings in parallel and joins what they return.
func Gather(ctx context.Context, listings ...func(context.Context) ([]Resource, error)) ([]Resource, error) {
	results := make([][]Resource, len(listings))
	group, ctx := errgroup.WithContext(ctx)
	for i, list := range listings {
		group.Go(func() (err error) {
			results[i], err = list(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}

// Together runs tasks in parallel. The first failure cancels the others, and all have returned when it does.
func Together(ctx context.Context, tasks ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for _, task := range tasks {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

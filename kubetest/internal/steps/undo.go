package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

// undo takes back the layers of a difference, from the top, and returns the difference that is left.
// Whenever it stops, the ledger says what the cluster has.
func (st *stack) undo(ctx context.Context, t runner.Task, site *Site, d difference) (difference, error) {
	for len(d.undo) > 0 {
		for _, layer := range slices.Backward(d.undo) {
			heir, stays := d.heirs[layer.Step]
			if err := undoLayer(ctx, t, site, layer, stays && !st.upgradesRelease(heir)); err != nil {
				return d, fmt.Errorf("undo %s: %w", layer.Step, err)
			}
		}
		// A cleanup may have failed, or have taken away something of a step below.
		kept, why := d.kept, d.why
		var err error
		if d, err = st.diff(ctx, t, site); err != nil {
			return d, err
		}
		if d.kept == kept {
			d.why = why
		}
	}
	return d, nil
}

// upgradesRelease reports whether a step upgrades the Helm release of an earlier one, which must then be rolled back first.
func (st *stack) upgradesRelease(s job.Step) bool {
	release := func(s job.Step) string {
		if helm, ok := s.Action.(*Helm); ok {
			return helm.Namespace + "/" + cmp.Or(helm.Release, releaseName(helm.Chart))
		}
		return ""
	}
	if release(s) == "" {
		return false
	}
	first := slices.IndexFunc(st.setUp, func(other job.Step) bool { return release(other) == release(s) })
	return st.setUp[first].Name != s.Name
}

// undoLayer ends a step's processes and runs its cleanup. Its objects go too, unless the step stays and so will see to them.
func undoLayer(ctx context.Context, t runner.Task, site *Site, layer ledger.Layer, stays bool) error {
	c := site.Cluster
	layer.Key, layer.Unsure = nil, ""
	if err := cmp.Or(context.Cause(ctx), c.SaveLayer(layer)); err != nil {
		return err
	}
	for _, tag := range layer.Tags {
		if err := proc.Reap(ctx, tag); err != nil {
			return err
		}
	}
	if layer.Cleanup != nil {
		var failure error
		step := cleanupStep(site, *layer.Cleanup)
		step.Run = func(ctx context.Context, t runner.Task) error {
			// It may have nothing to undo, as when its step failed at once. Repeating the step will tell.
			failure = runCleanup(ctx, t, site, *layer.Cleanup)
			if failure == nil || errors.Is(failure, proc.ErrNotStarted) {
				return notStarted(failure, c.LayerPath(layer))
			}
			t.Log.Warn(fmt.Sprintf("%s failed: %v", layer.Cleanup.Name, failure))
			return fmt.Errorf("%w: %w", runner.ErrIgnoredFailure, failure)
		}
		if err := t.RunStep(ctx, step); err != nil {
			return err
		}
		layer.Permanent = failure != nil && layer.SetUp
	}
	if layer.Objects && !stays {
		var others []string
		for _, other := range c.Layers() {
			if other.Objects && other.Step != layer.Step {
				others = append(others, other.Step)
			}
		}
		if err := site.applier(t).RemoveExcept(ctx, others); err != nil {
			return err
		}
		layer.Objects = false
	}
	if !layer.Objects && !layer.Permanent {
		return c.DropLayer(layer)
	}
	layer.Tags, layer.Cleanup, layer.Undone = nil, nil, true
	return c.SaveLayer(layer)
}

package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/snapshot"
	"github.com/kubetest/kubetest/signals/proc"
)

// isLayered reports whether a step leaves something on a cluster that a later command must know of.
func isLayered(s job.Step) bool {
	switch s.Action.(type) {
	case Change, *Upgrade:
		return true
	}
	return false
}

// newLayer returns what the ledger must know before a step acts. setUp says that the step belongs to the set-up.
func newLayer(site *Site, s job.Step, setUp bool) ledger.Layer {
	layer := ledger.Layer{Step: s.Name, SetUp: setUp, First: site.Cluster.Created(), Definition: definition(s), Began: time.Now()}
	switch action := s.Action.(type) {
	case objectStep:
		layer.Objects = true
	case *RunCommand:
		layer.Tags, layer.Cleanup = []string{processTag(site, s)}, action.cleanup(site, s)
	}
	layer.Permanent = setUp && !layer.Objects && layer.Cleanup == nil
	return layer
}

// layered has a step leave a layer in the ledger, and leaves the step out if the cluster has kept that layer.
func (st *stack) layered(site *Site, s job.Step, setUp bool, step runner.Runnable) runner.Runnable {
	wanted, describe, run := step.If, step.Describe, step.Run
	step.If = func(status runner.Status) bool { return !site.kept[s.Name] && (wanted == nil || wanted(status)) }
	step.Describe = func() runner.Description {
		_ = site.Cluster.Push(newLayer(site, s, setUp)) // to the draft, from which teardown is described
		return describe()
	}
	step.Run = func(ctx context.Context, t runner.Task) error {
		c, layer := site.Cluster, newLayer(site, s, setUp)
		// No key is needed of a step that always runs, or on a cluster that nobody will use again.
		keyed := setUp && (c.Policy.Fate == ledger.Keep || c.Policy.KeepOnFailure)
		var before reading
		var unread error
		if keyed {
			before, unread = st.inspector.read(ctx, t, site, s, map[string]snapshot.Snapshot{})
		}
		earlier, repeats := site.repeats[s.Name]
		if err := push(c, layer, earlier); err != nil {
			return fmt.Errorf("record the step before it acts: %w", err)
		}
		layer, _ = c.Layer(s.Name)
		if err := run(ctx, t); err != nil {
			return failed(ctx, c, layer, repeats && earlier.Permanent, err)
		}
		switch {
		case !keyed:
			return nil
		case unread != nil:
			layer.Unsure = "its inputs could not be read: " + unread.Error()
		default:
			layer.Key, layer.Unsure = st.confirm(ctx, t, site, s, before, layer.Began)
		}
		return c.SaveLayer(layer)
	}
	return step
}

// push puts a layer on top, in place of what is left of its earlier run, which may have had another name.
func push(c *cluster.Handle, layer, earlier ledger.Layer) error {
	if err := c.Push(layer); err != nil {
		return err
	}
	if left, found := c.Layer(earlier.Step); found && left.Number == earlier.Number {
		return c.DropLayer(left)
	}
	return nil
}

// failed returns the error of a step that failed. onTop says that it ran over what it had done before.
func failed(ctx context.Context, c *cluster.Handle, layer ledger.Layer, onTop bool, err error) error {
	_, exited := errors.AsType[*proc.Error](err)
	switch {
	case onTop && exited && ctx.Err() == nil:
		return fmt.Errorf("%w\nthe step ran a second time on this cluster, and no cleanup undid the first. Give it a cleanup, "+
			"make it repeatable, or list what it reads under inputs ([] for nothing); then run: %s", err, cluster.ResetCommand(c.Name()))
	case !onTop && layer.Permanent && errors.Is(err, proc.ErrNotStarted):
		return errors.Join(err, c.DropLayer(layer))
	}
	return err
}

// confirm returns the key of a step that has ended, or why it has none.
// If its inputs changed while it ran, be it by its own doing, nobody knows which it has read.
func (st *stack) confirm(
	ctx context.Context, t runner.Task, site *Site, s job.Step, before reading, began time.Time,
) (*ledger.Key, string) {
	after, err := st.inspector.read(ctx, t, site, s, map[string]snapshot.Snapshot{})
	if err != nil {
		return nil, "its inputs could not be read: " + err.Error()
	}
	for path, digest := range before.Files {
		if digest == "" { // it was named to be written
			before.Files[path] = after.Files[path]
		}
	}
	if why := after.differs(before.Key, began, st.inspector.project); why != "" {
		return nil, why + " while it ran"
	}
	return &after.Key, ""
}

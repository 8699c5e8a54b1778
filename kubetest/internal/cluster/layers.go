package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

// layers are those of a handle's cluster. Before that is in the ledger, they are in memory alone.
type layers struct {
	byStep map[string]ledger.Layer
	top    int // the highest number so far
}

// Layers returns the steps that have begun on the cluster, the lowest first.
func (c *Handle) Layers() []ledger.Layer {
	return slices.SortedFunc(maps.Values(c.layers.byStep), func(a, b ledger.Layer) int { return a.Number - b.Number })
}

// Layer returns that of a step, if it has one.
func (c *Handle) Layer(step string) (ledger.Layer, bool) {
	layer, found := c.layers.byStep[step]
	return layer, found
}

// Push puts a layer on top, in place of its step's earlier one.
func (c *Handle) Push(layer ledger.Layer) error {
	earlier, replaces := c.Layer(layer.Step)
	c.layers.top++
	layer.Number = c.layers.top
	if err := c.SaveLayer(layer); err != nil || !replaces || c.entry == nil {
		return err
	}
	return c.entry.DropLayer(earlier)
}

// SaveLayer changes a layer where it lies.
func (c *Handle) SaveLayer(layer ledger.Layer) error {
	if c.entry != nil {
		if err := c.entry.SaveLayer(layer); err != nil {
			return err
		}
	}
	if c.layers.byStep == nil {
		c.layers.byStep = map[string]ledger.Layer{}
	}
	c.layers.byStep[layer.Step] = layer
	return nil
}

// DropLayer forgets a step of which nothing is left.
func (c *Handle) DropLayer(layer ledger.Layer) error {
	delete(c.layers.byStep, layer.Step)
	if c.entry == nil {
		return nil
	}
	return c.entry.DropLayer(layer)
}

// LayerPath names the file in which the ledger keeps a layer.
func (c *Handle) LayerPath(layer ledger.Layer) string {
	return c.manager.Environment.Ledger.LayerPath(c.name, layer)
}

// readLayers takes those that can be read. Of two for one step, a crash in Push has left the lower.
func (c *Handle) readLayers() error {
	all, err := c.manager.Environment.Ledger.Layers(c.name)
	c.layers = layers{byStep: map[string]ledger.Layer{}}
	for _, layer := range all {
		if earlier, found := c.Layer(layer.Step); found && c.entry != nil {
			_ = c.entry.DropLayer(earlier) // else the next reader does
		}
		c.layers.byStep[layer.Step], c.layers.top = layer, layer.Number
	}
	return err
}

// TakeTurn waits until no other command changes the cluster's set-up, and reads what they have made of it.
// Until EndTurn, others wait for this run; after it, those that would change the set-up still do.
func (c *Handle) TakeTurn(ctx context.Context, t runner.Task) error {
	err := c.entry.TakeTurn(ctx, func() { t.Noticef("waiting for another command, which is setting up cluster %s", c.name) })
	if err == nil {
		err = errors.Join(c.entry.Amend(ctx, func() error { return nil }), c.readLayers())
	}
	if err != nil {
		return err
	}
	return c.migrate(ctx)
}

// AwaitOthers returns when the set-up can be changed under no other command. It must be this run's turn.
func (c *Handle) AwaitOthers(ctx context.Context, t runner.Task) (waited bool, err error) {
	err = c.entry.AwaitOtherUsers(ctx, func() {
		waited = true
		t.Noticef("waiting for another command on cluster %s to end, since this one changes the set-up", c.name)
	})
	return waited, err
}

// EndTurn lets other commands with the same set-up share the cluster.
func (c *Handle) EndTurn() {
	if c.entry != nil {
		c.entry.EndTurn()
	}
}

// CleanupPrefix precedes a step's name in that of its cleanup.
const CleanupPrefix = "cleanup of "

// migrate makes layers of the steps that an earlier release noted in the record. What they read is unknown, so none has a key.
func (c *Handle) migrate(ctx context.Context) error {
	record := *c.Record()
	if record.Layered {
		return nil
	}
	const unsure = "an earlier kubetest ran it"
	var old []ledger.Layer
	for _, done := range record.Done {
		old = append(old, ledger.Layer{Step: done[:max(0, strings.LastIndex(done, "@"))], SetUp: true, Unsure: unsure, Permanent: true})
	}
	var others []ledger.Cleanup
	for _, cleanup := range record.Cleanups {
		if step, ok := strings.CutPrefix(cleanup.Name, CleanupPrefix); ok {
			old = append(old, ledger.Layer{Step: step, SetUp: true, Unsure: unsure, Cleanup: &cleanup})
		} else {
			others = append(others, cleanup)
		}
	}
	// The processes of steps are told from the deployer's by their copies of the kubeconfig.
	tags, err := proc.CommandTags(record.Ref.ID, "KUBECONFIG="+record.Ref.Kubeconfig()+"-")
	if len(tags) > 0 || record.Applied {
		old = append(old, ledger.Layer{Step: "the set-up of an earlier kubetest", Tags: tags, Objects: record.Applied})
	}
	for _, layer := range old {
		err = errors.Join(err, c.Push(layer))
	}
	if err != nil {
		return err
	}
	return c.Amend(ctx, func(record *ledger.Record) { record.Layered, record.Done, record.Cleanups = true, nil, others })
}

// Owe notes that a cleanup could not start. The record then outlasts the cluster, for a later command to run it.
func (c *Handle) Owe() { c.owes = true }

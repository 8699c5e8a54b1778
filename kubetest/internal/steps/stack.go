package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/snapshot"
)

// stack makes a kept cluster what a new one would be. Each step that began on the cluster left a layer in the ledger.
// The lowest layers whose inputs are known to be the same are kept; the others are undone from the top, and their steps run again.
type stack struct {
	inspector inspector
	// setUp holds the layered steps before the first test.
	setUp []job.Step
	// shares says that no later step changes the cluster, so that other commands can test it meanwhile.
	shares bool
}

func newStack(j job.Job, environment cluster.Environment, images *Images) *stack {
	cacheDir := environment.Fetcher.CacheDir
	taker := snapshot.Taker{CacheDir: filepath.Join(cacheDir, "snapshots"), Skip: []string{cacheDir, environment.Ledger.Home}}
	return &stack{
		inspector: inspector{project: environment.Project, taker: taker, images: images},
		setUp:     slices.DeleteFunc(slices.Clone(j.SetUp), func(s job.Step) bool { return !isLayered(s) }),
		shares:    !slices.ContainsFunc(j.Steps, isLayered),
	}
}

// compare returns the step that undoes what kept clusters have and must not have. It calls ready for each.
func (st *stack) compare(sites []*Site, ready func(context.Context, runner.Task, *Site)) runner.Runnable {
	step := runner.Runnable{Name: "CompareSetUp", Run: func(ctx context.Context, t runner.Task) error {
		// In one order, or two commands could wait for each other.
		byName := func(a, b *Site) int { return strings.Compare(a.Cluster.Name(), b.Cluster.Name()) }
		for _, site := range slices.SortedFunc(slices.Values(sites), byName) {
			if err := st.rewind(ctx, t, site); err != nil {
				return err
			}
			ready(ctx, t, site)
		}
		return nil
	}}
	if len(st.setUp) > 0 {
		step.Describe = runner.Does("keep the set-up steps whose inputs are unchanged, which then do not run, and undo the others")
	}
	return step
}

// share ends the run's turn on clusters that are set up, unless it is going to change them.
func (st *stack) share(sites []*Site) {
	for _, site := range sites {
		if st.shares {
			site.Cluster.EndTurn()
		}
	}
}

// rewind leaves the cluster with the layers that can be kept, and notes them in the site.
func (st *stack) rewind(ctx context.Context, t runner.Task, site *Site) error {
	c := site.Cluster
	if err := c.CheckOptionFiles(); err != nil {
		return err
	}
	if err := c.TakeTurn(ctx, t); err != nil {
		return err
	}
	d, err := st.diff(ctx, t, site)
	if err != nil {
		return err
	}
	changes := len(d.undo) > 0 || d.kept < len(st.setUp) || d.baseChanged || !maps.Equal(c.Record().Images, st.inspector.images.ids())
	if !changes && st.shares {
		c.EndTurn()
	} else if waited, err := c.AwaitOthers(ctx, t); err != nil {
		return err
	} else if waited {
		if d, err = st.diff(ctx, t, site); err != nil {
			return err
		}
	}
	if d, err = st.undo(ctx, t, site, d); err != nil {
		return err
	}
	st.announce(t, site, d)
	site.kept, site.repeats = map[string]bool{}, map[string]ledger.Layer{}
	for _, s := range st.setUp[:d.kept] {
		site.kept[s.Name] = true
	}
	for _, layer := range c.Layers() {
		if heir, ok := d.heirs[layer.Step]; ok && layer.Undone {
			site.repeats[heir.Name] = layer
		}
	}
	return c.Follow(ctx, t)
}

// difference is how a cluster's layers stand to the job's set-up.
type difference struct {
	// kept counts the steps that need not run, and why says why the next one must.
	kept int
	why  string
	// baseChanged says that the cluster is to get other add-ons or rules of simulation, on which any step may depend.
	baseChanged bool
	// undo holds the layers above those that are kept, and what is left of steps that are gone, the lowest first.
	undo []ledger.Layer
	// heirs has, by a layer's step, the step of the job that takes its place.
	heirs map[string]job.Step
}

// diff compares, and refuses a cluster that cannot be made like a new one.
func (st *stack) diff(ctx context.Context, t runner.Task, site *Site) (difference, error) {
	c := site.Cluster
	all := c.Layers()
	standing := slices.DeleteFunc(slices.Clone(all), func(layer ledger.Layer) bool { return layer.Undone })
	d := difference{heirs: heirs(all, st.setUp), baseChanged: c.BaseChanged()}
	taken := map[string]snapshot.Snapshot{}
	for ; d.kept < len(st.setUp); d.kept++ {
		s := st.setUp[d.kept]
		layer, had := c.Layer(s.Name)
		switch {
		case !had:
			d.why = "the cluster does not have it"
		case layer.Undone || layer.Key == nil && layer.Unsure == "":
			d.why = "it did not finish"
		case layer.Key == nil:
			d.why = layer.Unsure
		case d.baseChanged:
			d.why = "the cluster's add-ons or simulation changed"
		case standing[d.kept].Step != s.Name:
			d.why = "the steps before it changed"
		default:
			d.why = st.whyRepeat(ctx, t, site, s, layer, taken)
		}
		if d.why != "" {
			break
		}
	}
	for _, layer := range all {
		_, stays := d.heirs[layer.Step]
		if layer.Undone && !stays || !layer.Undone && (d.kept == 0 || layer.Number > standing[d.kept-1].Number) {
			d.undo = append(d.undo, layer)
		}
	}
	return d, cmp.Or(context.Cause(ctx), st.refusal(c, d))
}

// whyRepeat returns "" only if the step is known to do now what it did for its layer, which has a key.
func (st *stack) whyRepeat(
	ctx context.Context, t runner.Task, site *Site, s job.Step, layer ledger.Layer, taken map[string]snapshot.Snapshot,
) string {
	if layer.Definition != definition(s) {
		return "the step changed"
	}
	now, err := st.inspector.read(ctx, t, site, s, taken)
	if err != nil {
		return "its inputs cannot be read: " + err.Error()
	}
	for name, value := range layer.Key.Inherited {
		// As with its flags, a later command need not repeat the variables that the cluster was made with.
		if _, set := now.Inherited[name]; layer.First && !set && now.Inherited != nil {
			now.Inherited[name] = value
		}
	}
	why := now.differs(*layer.Key, layer.Began, st.inspector.project)
	if action, ok := s.Action.(objectStep); ok && why == "" {
		if why, err = action.Drift(ctx, t, site, s); err != nil {
			return "its objects cannot be read: " + err.Error()
		}
	}
	return why
}

// heirs pairs layers with steps. Objects are recorded by their step's name. Other steps are
// paired by their definition first, since a name that was made up for one may since have passed to another.
func heirs(layers []ledger.Layer, steps []job.Step) map[string]job.Step {
	paired, free, alike := map[string]job.Step{}, map[string]job.Step{}, map[string][]job.Step{}
	for _, s := range steps {
		free[s.Name] = s
		alike[definition(s)] = append(alike[definition(s)], s)
	}
	for _, layer := range layers {
		if same := alike[layer.Definition]; len(same) > 0 && !layer.Objects {
			paired[layer.Step], alike[layer.Definition] = same[0], same[1:]
			delete(free, same[0].Name)
		}
	}
	for _, layer := range layers {
		s, named := free[layer.Step]
		_, objects := s.Action.(objectStep)
		if _, done := paired[layer.Step]; named && !done && objects == layer.Objects {
			paired[layer.Step] = s
		}
	}
	return paired
}

// refusal names what the cluster has, a new one would lack, and nothing can take away.
func (st *stack) refusal(c *cluster.Handle, d difference) error {
	for _, layer := range d.undo {
		heir, stays := d.heirs[layer.Step]
		if _, upgrades := heir.Action.(*Upgrade); upgrades {
			return c.Unlike("has had the step %q, which cannot be undone and done again", layer.Step)
		}
		if layer.Permanent && !stays {
			return c.Unlike("has had the step %q, which the job no longer has, and no cleanup undoes it", layer.Step)
		}
	}
	wanted := st.inspector.images.ids()
	for _, name := range slices.Sorted(maps.Keys(c.Record().Images)) {
		if _, stays := wanted[name]; !stays {
			return c.Unlike("was given the image %s, which the job no longer has", name)
		}
	}
	return nil
}

// announce says which steps are kept, and why the others are not.
func (st *stack) announce(t runner.Task, site *Site, d difference) {
	var names, parts []string
	for _, s := range st.setUp {
		names = append(names, s.Name)
	}
	if d.kept > 0 {
		parts = append(parts, "kept "+some(names[:d.kept]))
	}
	switch rest := names[d.kept:]; {
	case len(rest) == 1:
		parts = append(parts, fmt.Sprintf("running %s, since %s", rest[0], d.why))
	case len(rest) > 1:
		parts = append(parts, fmt.Sprintf("running %s and the steps after it, since %s", rest[0], d.why))
	}
	if len(parts) > 0 && site.several {
		t.Noticef("cluster %s: %s", site.Cluster.Name(), strings.Join(parts, "; "))
	} else if len(parts) > 0 {
		t.Noticef("%s", strings.Join(parts, "; "))
	}
}

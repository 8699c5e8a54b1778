package tester

import (
	"context"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// round runs every test of a step once, with its retries. The run's mutex guards its maps.
type round struct {
	*stepRun
	attempt int
	queue   *spread.Queue
	trees   map[treeKey]*testTree
	// By unit ID: how often it was retried, and how many clusters died under it.
	retries, losses map[string]int
}

func newRound(r *stepRun, attempt int) *round {
	return &round{stepRun: r, attempt: attempt, trees: map[treeKey]*testTree{}, retries: map[string]int{}, losses: map[string]int{}}
}

func (r *round) alive() []*watchedTarget {
	return slices.DeleteFunc(slices.Clone(r.clusters), func(c *watchedTarget) bool { return c.retired.Load() })
}

func (r *round) complete(ctx context.Context) {
	alive := r.alive()
	r.queue = r.newQueue(len(alive))
	defer context.AfterFunc(ctx, r.queue.Stop)()
	var working sync.WaitGroup
	for _, c := range alive {
		for range r.lanes(c) {
			working.Go(func() { r.work(ctx, c) })
		}
	}
	working.Wait()
	for _, c := range alive {
		if err := c.death(); err != nil && !c.retired.Swap(true) && len(r.clusters) > 1 {
			r.noticef("%v; it was idle", err)
		}
	}

	why := "the run stopped at the first failure"
	if ctx.Err() != nil {
		why = context.Cause(ctx).Error()
	} else if len(r.alive()) == 0 {
		why = "no cluster was left to run it"
		for _, c := range r.clusters {
			r.report(events.Classify(events.Infrastructure, c.death()))
		}
	}
	for _, unit := range r.queue.Left() {
		for _, i := range unit.Tests {
			f := r.tree(unit.Tester, i)
			f.begin("")
			f.finish(why, why)
		}
	}
	for _, f := range r.trees {
		r.add(f)
	}
}

func (r *round) newQueue(clusters int) *spread.Queue {
	capacity := spread.Capacity{Clusters: clusters, Procs: 1, Bytes: driver.MaxBytes}
	var all []spread.Unit
	timed := true
	for n, prog := range r.programs {
		units := slices.Clone(prog.units)
		for i := range units {
			units[i].Tester, units[i].Serial = n, r.needsAlone(prog, units[i])
		}
		// One batch of everything goes by the user's own filters, and names no test.
		if !prog.whole || len(r.clusters) > 1 ||
			slices.ContainsFunc(units, func(u spread.Unit) bool { return u.Serial != units[0].Serial }) {
			prog.weigh(units)
		}
		all = append(all, units...)
		capacity.Procs, capacity.StartMillis = max(capacity.Procs, r.procs(prog)), max(capacity.StartMillis, 1+prog.start.Milliseconds())
		timed = timed && !slices.ContainsFunc(prog.planned(), func(test events.Test) bool {
			_, known := r.plan.options.Timings.of(test)
			return !known
		})
	}
	if !timed {
		capacity.StartMillis = 0
	}
	return spread.NewQueue(all, capacity)
}

// weigh sets what naming each unit's tests adds to a command line.
func (prog *program) weigh(units []spread.Unit) {
	for i, unit := range units {
		units[i].Bytes = 0
		for _, test := range unit.Tests {
			units[i].Bytes += prog.listing.Tests[test].Bytes
		}
	}
}

// work runs batches on one cluster, until none is left or it dies.
func (r *round) work(ctx context.Context, c *watchedTarget) {
	for units := r.queue.Draw(); units != nil; units = r.queue.Draw() {
		prog, again := r.programs[units[0].Tester], units
		if r.refresh(c, prog); c.ctx.Err() == nil {
			again = r.runBatch(c, units)
		}
		if ctx.Err() != nil || r.failsFast(units, again) {
			r.queue.Stop()
		}
		if c.death() != nil && !c.retired.Swap(true) && r.queue.Retire() > 0 {
			r.noticef("%v; its %s moved to the other clusters", c.death(), driver.Count(len(testsOf(again)), "unfinished test"))
		}
		prog.weigh(again)
		if r.queue.Done(again); c.retired.Load() {
			return
		}
	}
}

// refresh replaces a cluster on which another package, step or repetition has run.
func (r *round) refresh(c *watchedTarget, prog *program) {
	type tenant struct {
		step, pkg string
		attempt   int
	}
	next := tenant{r.step.Name, prog.listing.Package, r.attempt}
	if last, used := r.plan.tenants.Swap(c.Name, next); used && last != next && r.Fresh != nil && c.ctx.Err() == nil {
		c.replace(r.Fresh)
	}
}

// failsFast reports whether the user wants no more tests after a batch, of which some units run again.
func (r *round) failsFast(units, again []spread.Unit) bool {
	if args := r.args(); !args.Has("ginkgo.fail-fast") && !args.Has("test.failfast") {
		return false
	}
	r.mu.Lock()
	problems := len(r.problems)
	r.mu.Unlock()
	return problems > 0 || slices.ContainsFunc(units, func(unit spread.Unit) bool {
		return !slices.ContainsFunc(again, func(u spread.Unit) bool { return u.ID == unit.ID }) && r.has(unit, (*testState).failed)
	})
}

package tester

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// runBatch gives units to their tester, and returns those that must run again, as a retry or on another cluster.
func (r *round) runBatch(c *watchedTarget, units []spread.Unit) (again []spread.Unit) {
	prog := r.programs[units[0].Tester]
	lock, _ := c.busy.LoadOrStore(prog.listing.Package, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()

	rec := &recorder{round: r, cluster: c, trees: map[int]*testTree{}, postponed: map[int]bool{}}
	tests := testsOf(units)
	batch := driver.Batch{
		Tests: tests, Whole: prog.whole && len(units) == len(prog.units) && len(tests) == len(testsOf(prog.units)),
		Procs: r.procsFor(prog, units), Number: r.plan.batches.Add(1), Grace: r.Grace, Timeout: r.Timeout,
		Stdin: r.stdin, Reports: r.plan.reports, Recorder: rec,
	}
	for _, i := range batch.Tests {
		rec.trees[i] = r.tree(units[0].Tester, i)
		rec.trees[i].begin(c.Name)
	}
	problem := r.execute(c, prog, batch)
	c.examine() // a pass counts only if the cluster outlived it
	why := "the suite ended"
	if c.ctx.Err() != nil {
		why = context.Cause(c.ctx).Error() // and any problem follows from that
	} else {
		r.report(problem)
	}

	var unreached, rest []spread.Unit
	for _, unit := range units {
		if r.moves(c, unit) {
			again = append(again, unit)
			r.each(unit, (*testTree).forget)
			continue
		}
		postponed := unit
		postponed.Tests = nil
		for _, i := range unit.Tests {
			if rec.postponed[i] && c.ctx.Err() == nil {
				postponed.Tests = append(postponed.Tests, i)
				rec.trees[i].forget()
			} else {
				rec.trees[i].finish("did not finish: "+why, "no result: "+why)
			}
		}
		switch {
		case c.ctx.Err() != nil:
		case r.has(unit, (*testState).failed) && r.count(r.retries, unit) <= r.Retries:
			again = append(again, unit)
		case len(postponed.Tests) > 0:
			rest = append(rest, postponed)
		case !r.has(unit, (*testState).failed) && r.has(unit, (*testState).unreached):
			unreached = append(unreached, unit)
		}
	}
	if len(again) > 0 && c.ctx.Err() == nil { // the failure that kept them from running may not last
		again = append(again, unreached...)
	}
	return append(again, rest...)
}

func (r *round) procsFor(prog *program, units []spread.Unit) int {
	switch procs := r.procs(prog); {
	case units[0].Serial:
		return 1
	case r.step.Suite.IsBuiltin():
		return min(procs, len(units))
	case len(r.clusters) > 1:
		return min(procs, len(testsOf(units))) // on an older Ginkgo, a unit is a whole container
	default:
		return procs
	}
}

// moves reports whether a unit is to run again because its cluster died. One with a
// failure of its own is not, and nor is one that has been under two dying clusters.
func (r *round) moves(c *watchedTarget, unit spread.Unit) bool {
	ownFailure := func(rec *testState) bool { return rec.now.Troubled() && !rec.lost && !rec.now.Group }
	if c.death() == nil || len(r.clusters) == 1 || r.has(unit, ownFailure) {
		return false
	}
	return !r.has(unit, func(rec *testState) bool { return rec.lost || rec.now.Status == events.Running }) || r.count(r.losses, unit) < 2
}

// count adds one to a unit's count, and returns it.
func (r *round) count(counts map[string]int, unit spread.Unit) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts[unit.ID]++
	return counts[unit.ID]
}

// execute gives the batch a directory and a log, and runs it.
func (r *round) execute(c *watchedTarget, prog *program, batch driver.Batch) error {
	log, err := r.batchLog(c, prog, batch.Number)
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer log.Close()
	batch.Environment, batch.Artifacts = c.environment(log), r.Dir.Path()

	// A suite writes its own files under the same names every time.
	if r.step.Command == nil && r.plan.rootTaken.Swap(true) {
		batch.Subdirectory = freeDirectory(batch.Artifacts, batch.Number)
		batch.Artifacts = filepath.Join(batch.Artifacts, batch.Subdirectory)
		batch.Environment = batch.With("ARTIFACTS=" + batch.Artifacts)
		err = os.Mkdir(batch.Artifacts, 0o755)
		defer os.Remove(batch.Artifacts) // if it stays empty
	}
	if r.step.envtest.Load() { // a control plane that is killed leaves its data behind
		batch.Environment = batch.With("TMPDIR=" + r.plan.options.WorkDir)
	}
	if len(r.step.coverFiles(r.Dir)) > 0 {
		batch.Profiles, err = r.step.profiles, errors.Join(err, os.MkdirAll(r.step.profiles, 0o700))
	}
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	if r.step.envtest.Load() || r.step.Command != nil {
		return r.runWithEnvtest(c.ctx, prog, batch)
	}
	return prog.Run(c.ctx, batch)
}

func freeDirectory(parent string, number int64) string {
	name := fmt.Sprintf("suite-%03d", number)
	for {
		if _, err := os.Lstat(filepath.Join(parent, name)); err != nil {
			return name
		}
		name += "+" // an earlier run used this directory
	}
}

// batchLog returns the writer for a batch's whole output. Those of batches that run at once are kept apart.
func (r *round) batchLog(c *watchedTarget, prog *program, number int64) (io.WriteCloser, error) {
	output := lockedWriter{&r.output, r.Output}
	if r.step.Command != nil || len(r.clusters) == 1 && r.lanes(c) == 1 {
		return output, nil
	}
	log, path, err := r.Dir.Log(fmt.Sprintf("suite/%03d-%s", number, c.Name))
	fmt.Fprintf(output, "invocation %d, on cluster %s: %s %s\n", number, c.Name, path, prog.listing.Package)
	return log, err
}

// lockedWriter shares a writer, which may be nil, and never fails.
type lockedWriter struct {
	mu *sync.Mutex
	to io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return driver.Tee{w.to}.Write(p)
}

func (lockedWriter) Close() error { return nil }

package tester

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// testState is what is known of one test, or one subtest, in a round.
type testState struct {
	who     events.Test // the fields that say which test it is
	now     events.Test // in the current try; without a status until the tester speaks
	earlier events.Test // the result of the tries before, if any
	shown   events.Test // the last event
	// lost says that it failed on a cluster that had died, so the failure is not its own.
	lost bool
	// cutShort says that it was running when its tester ended.
	cutShort bool
	log      *testLog
}

func (rec *testState) failed() bool    { return rec.shown.Status == events.Failed }
func (rec *testState) unreached() bool { return rec.shown.Status == events.NotRun }

// testTree is a planned test and its subtests, through all their tries.
type testTree struct {
	round    *round
	title    string
	cluster  string
	states   []*testState // the test itself first
	subtests map[string]*testState
}

type treeKey struct{ program, test int }

func (r *round) tree(program, test int) *testTree {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, prog := treeKey{program, test}, r.programs[program]
	if r.trees[key] == nil {
		r.trees[key] = &testTree{round: r, title: prog.listing.Tests[test].Title, states: []*testState{{who: prog.tests[test]}}}
	}
	return r.trees[key]
}

func (r *round) each(unit spread.Unit, do func(*testTree)) {
	for _, i := range unit.Tests {
		do(r.tree(unit.Tester, i))
	}
}

// has reports whether some test of the unit, or a subtest, is so.
func (r *round) has(unit spread.Unit, is func(*testState) bool) bool {
	return slices.ContainsFunc(unit.Tests, func(i int) bool { return slices.ContainsFunc(r.tree(unit.Tester, i).states, is) })
}

// find returns the state of the test or of a subtest. A new subtest is added to the plan.
func (f *testTree) find(subtest, pkg string) *testState {
	if subtest == "" {
		return f.states[0]
	}
	if f.subtests[subtest] == nil {
		root := f.states[0].who
		rec := &testState{who: events.Test{
			ID: hash(root.ID, subtest), Parent: root.ID, Step: root.Step, Package: cmp.Or(pkg, root.Package),
			Name: subtest, Labels: root.Labels, Location: root.Location,
		}}
		if f.subtests == nil {
			f.subtests = map[string]*testState{}
		}
		f.subtests[subtest], f.states = rec, append(f.states, rec)
		f.round.Dir.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{rec.who}}})
	}
	return f.subtests[subtest]
}

// begin starts a try.
func (f *testTree) begin(cluster string) {
	f.cluster = cluster
	for _, rec := range f.states {
		if rec.now.Status != "" {
			rec.earlier = rec.shown
		}
		rec.now, rec.lost, rec.log = events.Test{}, false, nil
	}
}

// forget ends a try that does not count.
func (f *testTree) forget() {
	for _, rec := range f.states {
		rec.log.release()
		rec.now = events.Test{}
	}
}

// leftOut is said of a subtest that only an earlier try had.
const leftOut = "the retry left it out"

// finish ends a try, with the reasons for the tests that were running and for those never reached.
func (f *testTree) finish(unfinished, unreached string) {
	root := f.states[0]
	for _, rec := range f.states {
		result := rec.now
		switch {
		case rec.lost:
			rec.lost, result.Message = false, "the second cluster to run this test died too\n"+result.Message
		case result.Status == events.Running:
			rec.cutShort, result.Status, result.Message = true, events.Failed, unfinished
			result.Seconds = time.Since(result.Started).Round(time.Millisecond).Seconds()
		case result.Status != "":
			rec.log.release()
			continue
		case rec != root && (root.now.Status == events.Passed || root.now.Status == events.Flaky):
			result.Status, result.Message = events.Skipped, leftOut
		default:
			result.Status, result.Message = events.NotRun, unreached
		}
		f.set(rec, result)
		rec.log.release()
	}
}

// set takes in a test's state, and emits what that and its earlier tries amount to.
func (f *testTree) set(rec *testState, state events.Test) {
	who := rec.who
	state.ID, state.Parent, state.Step = who.ID, who.Parent, who.Step
	state.Package, state.Name, state.Labels = who.Package, who.Name, who.Labels
	state.Attempt, state.Cluster = f.round.attempt, f.cluster
	state.Location, state.Started = cmp.Or(state.Location, who.Location), cmp.Or(state.Started, rec.now.Started)
	if rec.log != nil {
		state.Log = rec.log.path
	}
	if state.Troubled() {
		if rec.now.Troubled() {
			state.Output = cmp.Or(rec.now.Output, state.Output)
		}
		state.Output = cmp.Or(state.Output, rec.log.ending())
	}
	wasRunning := rec.now.Status == events.Running
	// While a test is retried, its failure stays on the record.
	rec.now = state
	if rec.lost || state.Status == events.Running && (wasRunning || rec.earlier.Status != "") {
		return
	}
	state = afterRetry(rec.earlier, state)
	if !reflect.DeepEqual(state, rec.shown) {
		rec.shown = state
		f.round.Dir.Emit(events.Event{Spec: &state})
	}
}

// afterRetry returns the result of a test that had an earlier one.
func afterRetry(earlier, now events.Test) events.Test {
	switch {
	case earlier.Status == events.Failed && now.Status == events.Failed:
		// The first failure speaks for both, since it may have caused the second.
		earlier.Tries = append(earlier.AllTries(), now.AllTries()...)
		earlier.Group, earlier.InJUnit, earlier.Measurements = earlier.Group && now.Group, now.InJUnit, now.Measurements
		return earlier
	case earlier.Status == "" || earlier.Status == events.NotRun || now.Status == events.Failed:
		return now
	case earlier.Status == events.Failed && (now.Status == events.Passed || now.Status == events.Flaky):
		earlier.Tries = append(earlier.AllTries(), now.AllTries()...)
		earlier.Status, earlier.Message = events.Flaky, driver.Beginning(strings.TrimSpace("passed on a retry. "+earlier.Message))
		earlier.Group, earlier.Measurements = earlier.Group && now.Group, now.Measurements
		return earlier
	case earlier.Status == events.Failed && now.Message == leftOut && !strings.HasSuffix(earlier.Message, leftOut):
		earlier.Message += "\n" + leftOut
		return earlier
	case earlier.Troubled() || now.Status == events.NotRun:
		return earlier
	}
	return now
}

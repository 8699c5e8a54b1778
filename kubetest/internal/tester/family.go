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

// record is what is known of one test, or one part of a test, in a round.
type record struct {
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

func (rec *record) failed() bool    { return rec.shown.Status == events.Failed }
func (rec *record) unreached() bool { return rec.shown.Status == events.NotRun }

// family is a planned test and its parts, through all their tries.
type family struct {
	round   *round
	title   string
	cluster string
	records []*record // the test itself first
	parts   map[string]*record
}

type familyKey struct{ program, test int }

func (r *round) family(program, test int) *family {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, prog := familyKey{program, test}, r.programs[program]
	if r.families[key] == nil {
		r.families[key] = &family{round: r, title: prog.listing.Tests[test].Title, records: []*record{{who: prog.tests[test]}}}
	}
	return r.families[key]
}

func (r *round) each(unit spread.Unit, do func(*family)) {
	for _, i := range unit.Specs {
		do(r.family(unit.Tester, i))
	}
}

// has reports whether some test of the unit, or a part of one, is so.
func (r *round) has(unit spread.Unit, is func(*record) bool) bool {
	return slices.ContainsFunc(unit.Specs, func(i int) bool { return slices.ContainsFunc(r.family(unit.Tester, i).records, is) })
}

// find returns the record of the test or of a part. A new part is added to the plan.
func (f *family) find(part, pkg string) *record {
	if part == "" {
		return f.records[0]
	}
	if f.parts[part] == nil {
		root := f.records[0].who
		rec := &record{who: events.Test{
			ID: hash(root.ID, part), Parent: root.ID, Step: root.Step, Package: cmp.Or(pkg, root.Package),
			Name: part, Labels: root.Labels, Location: root.Location,
		}}
		if f.parts == nil {
			f.parts = map[string]*record{}
		}
		f.parts[part], f.records = rec, append(f.records, rec)
		f.round.Dir.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{rec.who}}})
	}
	return f.parts[part]
}

// begin starts a try.
func (f *family) begin(cluster string) {
	f.cluster = cluster
	for _, rec := range f.records {
		if rec.now.Status != "" {
			rec.earlier = rec.shown
		}
		rec.now, rec.lost, rec.log = events.Test{}, false, nil
	}
}

// forget ends a try that does not count.
func (f *family) forget() {
	for _, rec := range f.records {
		rec.log.release()
		rec.now = events.Test{}
	}
}

// finish ends a try, with the reasons for the tests that were running and for those never reached.
func (f *family) finish(unfinished, unreached string) {
	root := f.records[0]
	for _, rec := range f.records {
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
			// Only an earlier try had this part.
			if result.Status, result.Message = events.Skipped, "not part of the last try"; rec.earlier.Status == events.Failed {
				result.Status = events.Passed
			}
		default:
			result.Status, result.Message = events.NotRun, unreached
		}
		f.set(rec, result)
		rec.log.release()
	}
}

// set takes in a test's state, and emits what that and its earlier tries amount to.
func (f *family) set(rec *record, state events.Test) {
	who := rec.who
	state.ID, state.Parent, state.Step, state.Package, state.Name, state.Labels = who.ID, who.Parent, who.Step, who.Package, who.Name, who.Labels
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
	if rec.now = state; rec.lost || state.Status == events.Running && (wasRunning || rec.earlier.Status != "") {
		return
	}
	if state = afterRetry(rec.earlier, state); !reflect.DeepEqual(state, rec.shown) {
		rec.shown = state
		f.round.Dir.Emit(events.Event{Spec: &state})
	}
}

// afterRetry returns the result of a test that had an earlier one.
func afterRetry(earlier, now events.Test) events.Test {
	switch {
	case earlier.Status == "" || earlier.Status == events.NotRun || now.Status == events.Failed:
		return now
	case earlier.Status == events.Failed && (now.Status == events.Passed || now.Status == events.Flaky):
		earlier.Status, earlier.Message = events.Flaky, driver.Beginning(strings.TrimSpace("passed on a retry. "+earlier.Message))
		earlier.Group, earlier.Measurements = earlier.Group && now.Group, now.Measurements
		return earlier
	case earlier.Troubled() || now.Status == events.NotRun:
		return earlier
	}
	return now
}

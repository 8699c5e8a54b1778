package tester

import (
	"context"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// close gives each spec its last event, but for the units that it returns, which must move to another cluster.
func (t *tally) close(ctx context.Context, report ginkgo.Report) (moved []spread.Unit) {
	r := t.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, unit := range t.batch {
		var records []*record
		for _, i := range unit.Specs {
			records = append(records, t.bySpec[i])
		}
		if t.moves(unit, records) {
			moved = append(moved, unit)
			for _, rec := range records {
				t.closeLog(rec)
			}
			continue
		}
		for _, rec := range records {
			t.settle(rec, report)
			if rec.cutShort && ctx.Err() != nil {
				r.unfinished = append(r.unfinished, rec.event.Name)
			}
			switch rec.event.Status {
			case events.NotRun:
				if report.Description == "" {
					r.unheard = append(r.unheard, rec.event.Name)
				}
			case events.Failed:
				r.failed[rec.event.ID] = true
			case events.Passed, events.Flaky:
				r.passed++
				r.flaked = r.flaked || rec.event.Status == events.Flaky
			}
		}
	}
	return moved
}

// moves reports whether a unit is to run again, whole. One with a failure of
// its own is not, and nor is one that has been under two dying clusters.
func (t *tally) moves(unit spread.Unit, records []*record) bool {
	has := func(is func(*record) bool) bool { return slices.ContainsFunc(records, is) }
	if t.cluster.death() == nil || len(t.run.clusters) == 1 ||
		has(func(r *record) bool {
			return (r.event.Status == events.Failed || r.event.Status == events.Flaky) && !r.lost
		}) {
		return false
	}
	if has(func(r *record) bool { return r.lost || r.event.Status == events.Running }) {
		t.run.losses[unit.ID]++
		return t.run.losses[unit.ID] < 2
	}
	// A result that only the output showed must not make a pass.
	return has(func(r *record) bool { return !r.final && !r.streamed || r.event.Status == events.NotRun })
}

func (t *tally) settle(rec *record, report ginkgo.Report) {
	why := "the suite ended"
	if t.cluster.ctx.Err() != nil {
		why = context.Cause(t.cluster.ctx).Error()
	}
	event := &rec.event
	output := ending(string(rec.tail))
	t.closeLog(rec)
	switch {
	case rec.lost:
		event.Message = "the second cluster to run this spec died too: " + why + "\n" + event.Message
	case event.Status == events.Running:
		rec.cutShort = true
		event.Status, event.Message, event.Output = events.Failed, "did not finish: "+why, output
		event.Seconds = float64(time.Since(event.Started).Milliseconds()) / 1000
	case rec.ended():
		return
	case t.suiteSkip != "" && report.Succeeded:
		event.Status, event.Message = events.Skipped, beginning(t.suiteSkip)
	default:
		event.Status, event.Message = events.NotRun, "no result: "+why
	}
	t.emit(*event)
}

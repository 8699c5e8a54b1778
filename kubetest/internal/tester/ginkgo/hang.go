package ginkgo

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// timedOut fails the specs for which the suite was interrupted, and asks for another start for those that this cut short.
func (t *tally) timedOut(hung []*specState) error {
	for _, rec := range hung {
		result, details := rec.result, rec.stack
		if result.Status == events.Failed { // it failed, and then hung in its cleanup
			details = result.Message
		}
		result.Status, result.Message = events.Failed, t.watchdog.Message(details)
		result.Seconds = max(result.Seconds, t.batch.Timeout.Round(time.Millisecond).Seconds())
		t.report(rec, result)
	}
	if !t.suite.Args.Has("ginkgo.fail-fast") {
		t.postpone()
	}
	return errors.Join(t.nodeFailures...)
}

// postpone asks for the specs that have no result. An Ordered container starts over, or ends at its failure.
func (t *tally) postpone() {
	specs := t.suite.listing.specs
	failed, unfinished, failedNames := map[*node]bool{}, map[*node]bool{}, map[string]bool{}
	for _, rec := range t.records {
		spec := specs[rec.key.Test]
		if rec.result.Status == events.Failed {
			failed[spec.whole], failedNames[spec.name] = true, true
		}
		unfinished[spec.whole] = unfinished[spec.whole] || !rec.ended()
	}
	again := map[string]bool{} // no pattern tells namesakes apart
	for _, rec := range t.records {
		switch spec := specs[rec.key.Test]; {
		case failedNames[spec.name]:
		case spec.whole == nil, failed[spec.whole] && spec.ordered == nil:
			again[spec.name] = again[spec.name] || !rec.ended()
		case !failed[spec.whole] && unfinished[spec.whole]:
			again[spec.name] = true
		}
	}
	for _, rec := range t.records {
		if again[specs[rec.key.Test].name] {
			t.batch.Recorder.Postpone(rec.key.Test)
		}
	}
}

// stackOf returns where a spec was interrupted, or "".
func (s *Suite) stackOf(failure Failure) string {
	goroutines := failure.ProgressReport.Goroutines
	at := slices.IndexFunc(goroutines, func(g Goroutine) bool { return g.IsSpecGoroutine })
	if at < 0 {
		return ""
	}
	var stack strings.Builder
	fmt.Fprintf(&stack, "its goroutine [%s]:", goroutines[at].State)
	for _, call := range goroutines[at].Stack {
		if !strings.HasPrefix(call.Function, "github.com/onsi/ginkgo/") {
			fmt.Fprintf(&stack, "\n%s\n\t%s", call.Function, s.locate(Location{call.Filename, call.Line}))
		}
	}
	return stack.String()
}

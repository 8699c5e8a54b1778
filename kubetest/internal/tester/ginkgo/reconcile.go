package ginkgo

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// reconcile returns where the exit status, the report and the plan disagree, and the failures that are no spec's.
func (t *tally) reconcile(exit error, report Report, unreadable error) error {
	if unreadable != nil {
		if exit == nil {
			return driver.Failuref("%w, although it exited with 0", unreadable)
		}
		return events.Classify(events.ClassOf(exit, events.TestFailure), fmt.Errorf("%w; %w", unreadable, exit))
	}
	problems := t.nodeFailures
	for _, reason := range report.Reasons {
		if reason == TimeoutReason {
			problems = append(problems, events.Classify(events.TimedOut, errors.New("the suite's own timeout elapsed")))
		} else if t.suiteSkip == "" || !report.Succeeded {
			problems = append(problems, driver.Failuref("the suite failed: %s", reason))
		}
	}
	if report.Config.DryRun {
		problems = append(problems, driver.Failuref("the suite made a dry run, which tests nothing"))
	}
	if report.Focused {
		problems = append(problems, driver.Failuref("focus was left in the source"))
	}
	if ran := report.Stats.SpecsThatWillRun; ran != len(t.records) || len(t.unplanned) > 0 {
		problems = append(problems, driver.Failuref("%s", strings.TrimSpace(fmt.Sprintf(
			"the suite chose %s where %d were planned; its names and filters must be the same at every start\n  %s",
			driver.Count(ran, "spec"), len(t.records), driver.Abridge(prefixed("not planned: ", t.unplanned), driver.MaxListed, "\n  ")))))
	}
	failed := slices.ContainsFunc(t.records, func(r *specState) bool {
		return r.final && (r.result.Status == events.Failed || r.result.Status == events.Running)
	})
	missing := slices.DeleteFunc(slices.Clone(t.records), func(r *specState) bool { return r.final })
	switch {
	case failed && exit == nil:
		problems = append(problems, driver.Failuref("the suite exited with 0 although specs failed"))
	case failed || len(problems) > 0:
	case exit != nil:
		problems = append(problems, driver.Failuref("no spec failed, yet %w", exit))
	case !report.Succeeded:
		problems = append(problems, driver.Failuref("the suite's report says that it failed, although it exited with 0"))
	case t.suiteSkip != "":
		for _, rec := range missing {
			t.report(rec, events.Test{Status: events.Skipped, Message: driver.Beginning(t.suiteSkip)})
		}
	case len(missing) > 0:
		problems = append(problems, driver.Failuref("the suite's report has no result for %d of %s",
			len(missing), driver.Count(len(t.records), "planned spec")))
	}
	return errors.Join(problems...)
}

// blame fails the specs under which processes of the suite crashed.
func (t *tally) blame(crashes []string, procs int) {
	if len(crashes) == 0 {
		return
	}
	culprits := slices.DeleteFunc(slices.Clone(t.records), func(r *specState) bool { return r.result.Status != events.Running })
	if procs == 1 {
		crashes = crashes[len(crashes)-1:]
	} else if len(culprits) == 0 && len(crashes) < procs {
		culprits = t.unheard(len(crashes))
	}
	text := strings.Join(crashes, "\n")
	for _, rec := range culprits {
		if !rec.logged {
			log := t.batch.Recorder.Log(rec.key)
			_, _ = io.WriteString(log, text)
			_ = log.Close()
		}
		result := rec.result
		result.Status, result.Message = events.Failed, driver.Beginning("its process crashed: "+text)
		t.report(rec, result)
	}
}

// unheard returns the specs that crashed processes had taken. Several processes say nothing of a spec
// until it ends, but the survivors take all the others. It returns none if that leaves a doubt.
func (t *tally) unheard(crashed int) []*specState {
	l := t.suite.listing
	var parallel, serial []*specState
	first := map[*node]int{}
	for _, rec := range t.records {
		spec, list := l.specs[rec.key.Test], &parallel
		if l.decoratedSerial(spec) { // they come last, and only if the first process lives
			list = &serial
		}
		at, seen := first[spec.whole]
		switch {
		case rec.ended():
		case !seen || spec.ordered == nil || !*spec.ordered:
			first[spec.whole], *list = len(*list), append(*list, rec)
		case at < len(*list) && spec.location.LineNumber < l.specs[(*list)[at].key.Test].location.LineNumber:
			(*list)[at] = rec // an Ordered container runs from top to bottom
		}
	}
	if len(parallel) == 0 {
		parallel = serial
	}
	if len(parallel) != crashed {
		return nil
	}
	return parallel
}

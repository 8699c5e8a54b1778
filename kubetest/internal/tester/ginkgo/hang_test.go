package ginkgo

import (
	"fmt"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

type postponements struct {
	driver.Recorder
	tests []int
}

func (p *postponements) Postpone(test int) { p.tests = append(p.tests, test) }

func TestWhatAHangCutShortRunsAgain(t *testing.T) {
	hung, innocent, old := &node{}, &node{}, &node{}
	recorder := &postponements{}
	tally := &tally{suite: &Suite{listing: &listing{}}, batch: driver.Batch{Recorder: recorder}}
	var want []int
	for i, c := range []struct {
		name    string
		whole   *node
		ordered *bool
		status  events.Status
		again   bool
	}{
		{"done", nil, new(false), events.Passed, false},
		{"interrupted", nil, new(false), events.Running, true},
		{"not reached", nil, new(false), "", true},
		{"hangs", hung, new(true), events.Failed, false},
		{"hangs", nil, new(false), "", false},
		{"after the hang", hung, new(true), "", false},
		{"before the interrupt", innocent, new(true), events.Passed, true},
		{"at the interrupt", innocent, new(true), events.Running, true},
		{"old and done", old, nil, events.Passed, false},
		{"old and hung", old, nil, events.Failed, false},
		{"old and not reached", old, nil, "", true},
	} {
		tally.suite.listing.specs = append(tally.suite.listing.specs, listed{name: c.name, whole: c.whole, ordered: c.ordered})
		tally.records = append(tally.records, &specState{key: driver.Key{Test: i}, result: events.Test{Status: c.status}})
		if c.again {
			want = append(want, i)
		}
	}
	tally.postpone()
	if fmt.Sprint(recorder.tests) != fmt.Sprint(want) {
		t.Errorf("postponed %v, want %v", recorder.tests, want)
	}
}

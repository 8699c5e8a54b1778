package console_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/console"
)

func TestASilentMinuteNamesWhatIsAwaitedAndPartsLeaveTheTotalAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		c := console.New(&out, console.Options{})
		began := time.Now()
		at := func(seconds time.Duration) string { return began.Add(seconds * time.Second).Format(time.TimeOnly) }
		c.Emit(events.Event{Step: &events.Step{Name: "Test", Status: events.Running}})
		c.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{{ID: "1"}, {ID: "2"}}}})
		c.Emit(events.Event{Spec: &events.Test{ID: "1", Name: "TestHangs", Status: events.Running}})
		c.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{{ID: "a", Parent: "2"}, {ID: "b", Parent: "2"}}}})
		c.Emit(events.Event{Spec: &events.Test{ID: "2", Status: events.Passed, Group: true}})
		time.Sleep(30 * time.Second)
		c.Emit(events.Event{Spec: &events.Test{ID: "a", Parent: "2", Status: events.Passed}})
		c.Emit(events.Event{Waiting: &events.Waiting{Cluster: "dev", Lines: []string{"pod shop/db: Unschedulable"}}})
		time.Sleep(61 * time.Second)
		c.Emit(events.Event{Waiting: &events.Waiting{Cluster: "dev"}})
		time.Sleep(time.Minute)
		c.Close()
		want := at(0) + " run   Test\n" + at(30) + " run   1/2 tests: 1 passed\n" +
			at(90) + " run   still running: Test for 1m30s\n  | running: TestHangs for 1m30s\n" +
			"  | cluster dev waits for pod shop/db: Unschedulable\n" +
			at(150) + " run   still running: Test for 2m30s\n  | running: TestHangs for 2m30s\n"
		if diff := cmp.Diff(want, out.String()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheSummaryHasEveryAttemptAndCountsSimulatedPasses(t *testing.T) {
	tries := []events.Try{{Status: events.Failed, Message: "the cause"}, {Status: events.Failed, Message: "already exists"}}
	var out bytes.Buffer
	c := console.New(&out, console.Options{})
	c.Summary(events.Result{Verdict: "failed", ExitCode: 1, Specs: []events.Test{
		{Status: events.Failed, Message: "the cause", Tries: tries, Simulated: true},
		{Status: events.Passed, Simulated: true}, {Status: events.Passed, Simulated: true}, {Status: events.Passed},
	}}, "")
	c.Close()
	for _, want := range []string{
		"  | the cause\n  then:   attempt 2 failed: already exists\n", "1 failed, 3 passed; 2 passes relied on simulated pods (exit 1)\n",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

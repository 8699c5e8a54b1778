package events

import (
	"testing"
	"time"
)

func fold(events ...Event) Result {
	var f Fold
	for i, e := range events {
		e.Time = time.Unix(int64(1000+i), 0)
		f.Add(e)
	}
	return f.Result()
}

func spec(id string, status Status, attempt int) Event {
	return Event{Spec: &Test{ID: id, Name: id, Status: status, Attempt: attempt}}
}

func failedStep(class Class) Event {
	return Event{Step: &Step{Name: string(class), Status: Failed, Class: class}}
}

func TestVerdicts(t *testing.T) {
	begin := []Event{{Run: &Run{Tests: true}}, {Plan: &Plan{Specs: []Test{{ID: "a"}, {ID: "b"}}}}}
	end := Event{End: &End{}}
	a, b := spec("a", Passed, 0), spec("b", Passed, 0)
	interrupt := Event{Problem: &Problem{Class: Interrupted, Signal: 15}}
	for name, test := range map[string]struct {
		events []Event
		code   int
	}{
		"all passed":                    {[]Event{a, b, end}, 0},
		"one skipped":                   {[]Event{a, spec("b", Skipped, 0), end}, 0},
		"one flaky":                     {[]Event{a, spec("b", Flaky, 0), end}, 0},
		"all skipped":                   {[]Event{spec("a", Skipped, 0), spec("b", Skipped, 0), end}, 1},
		"a result is missing":           {[]Event{a, end}, 1},
		"a spec never ended":            {[]Event{a, spec("b", Running, 0), end}, 1},
		"an unplanned spec ran":         {[]Event{a, b, spec("c", Passed, 0), end}, 1},
		"a later pass hides no failure": {[]Event{a, spec("b", Failed, 0), spec("b", Passed, 1), end}, 1},
		"the run never ended":           {[]Event{a, b}, 3},
		"a step never ended":            {[]Event{a, b, {Step: &Step{Name: "Up", Status: Running}}, end}, 3},
		"a failure without a class":     {[]Event{a, b, failedStep(""), end}, 3},
		"the first failure decides":     {[]Event{failedStep(TestFailure), failedStep(Infrastructure), end}, 1},
		"also ahead of a problem":       {[]Event{failedStep(TestFailure), {Problem: &Problem{Class: Infrastructure}}, end}, 1},
		"a timeout outranks it":         {[]Event{failedStep(TestFailure), failedStep(TimedOut), end}, 124},
		"a signal outranks that":        {[]Event{failedStep(TimedOut), interrupt, end}, 143},
		"a leak outranks all":           {[]Event{interrupt, failedStep(Leaked), end}, 4},
	} {
		result := fold(append(begin[:2:2], test.events...)...)
		if result.ExitCode != test.code || (result.Verdict == VerdictPassed) != (test.code == 0) {
			t.Errorf("%s: %s, exit code %d, want %d", name, result.Verdict, result.ExitCode, test.code)
		}
	}
}

func TestARunWithoutTestsNeedsNoSpecs(t *testing.T) {
	for tests, code := range map[bool]int{false: 0, true: 1} {
		if result := fold(Event{Run: &Run{Tests: tests}}, Event{End: &End{}}); result.ExitCode != code {
			t.Errorf("tests asked for: %t; exit code %d, want %d", tests, result.ExitCode, code)
		}
	}
}

func TestRepetitionsAreCounted(t *testing.T) {
	got := fold(Event{Plan: &Plan{Specs: []Test{{ID: "a", Owner: "apps"}}}}, spec("a", Passed, 0), spec("a", Failed, 1),
		spec("a", Passed, 2)).Specs[0]
	if got.Status != Failed || got.Runs != 3 || got.Failures != 1 || got.Owner != "apps" {
		t.Errorf("got %+v", got)
	}
}

package gotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/signals/proc"
)

// conclude holds the exit status against the results, and returns the tests that deserve another start.
func (t *transcript) conclude(ctx context.Context, exit error) (again []int, _ error) {
	t.Flush()
	hung := t.watchdog.Close()
	defer t.watchdog.Close() // settling a test may watch its parent
	defer t.closeFailing()
	if failure, ok := errors.AsType[*proc.Error](exit); ok {
		failure.Tail = string(unmark([]byte(failure.Tail)))
	}
	crash := ""
	if crashes := t.crashes.All(); len(crashes) > 0 && exit != nil {
		crash = crashes[len(crashes)-1]
	}
	if ctx.Err() != nil {
		t.stopped(crash)
		return nil, nil
	}
	if len(hung) > 0 {
		t.timedOut(hung, crash)
		return t.unfinished(), nil
	}
	died := !t.finished && t.died(crash, exit)
	if strings.HasPrefix(crash, "panic: test timed out") {
		return nil, events.Classify(events.TimedOut, fmt.Errorf("%s: its own timeout elapsed", t.pkg.Program.Package))
	} else if died {
		return t.unfinished(), nil
	}

	name := t.pkg.Program.Package
	failed := slices.ContainsFunc(t.begun, func(test *test) bool { return test.result.Status == events.Failed })
	missing := slices.DeleteFunc(slices.Clone(t.tests), func(i int) bool { return t.byName[t.pkg.Functions[i].Name] != nil })
	missing = slices.DeleteFunc(missing, func(i int) bool { return t.settleUnnamed(i, exit) })
	switch complaint := t.opening.FlagError(); {
	case exit != nil && len(t.begun) == 0 && complaint != "":
		return nil, driver.Usagef("%s refuses --test_args: %s", name, complaint)
	case failed && exit == nil:
		return nil, driver.Failuref("%s exited with 0 although tests failed", name)
	case failed, t.pkg.Functions[t.tests[0]].Harness:
		return nil, nil
	case exit != nil:
		return nil, events.Classify(events.ClassOf(exit, events.TestFailure), fmt.Errorf("no test failed, yet %w", exit))
	case len(missing) > 0:
		return nil, driver.Failuref("%s", strings.TrimSpace(fmt.Sprintf("%s exited with 0 without running %d of %s; see its TestMain\n%s",
			name, len(missing), driver.Count(len(t.tests), "planned test"), driver.Ending(t.opening.String()))))
	}
	return nil, nil
}

// settleUnnamed gives a result to a function that Go rightly did not name, and reports whether it is one.
func (t *transcript) settleUnnamed(index int, exit error) bool {
	result := events.Test{Status: events.Skipped}
	switch f := t.pkg.Functions[index]; {
	case f.Harness && exit != nil:
		result.Status, result.Message = events.Failed, driver.Beginning(exit.Error())
	case f.Harness:
		result.Message = "the package has only a TestMain, which exited with 0"
	case t.finished && !t.pkg.Args.Has("test.failfast") && strings.HasPrefix(f.Name, "Example"):
		result.Message = "the example has no output to check" // it is in the binary because a test calls it
	default:
		return false
	}
	t.batch.Recorder.Report(driver.Key{Test: index}, result)
	return true
}

// running returns the tests that have begun and not ended, subtests before their parents.
func (t *transcript) running() []*test {
	running := slices.DeleteFunc(slices.Clone(t.begun), func(test *test) bool { return test.result.Status != events.Running })
	slices.Reverse(running)
	return running
}

// active reports whether the test's own code was running, or waiting for no subtest.
func (test *test) active() bool { return !test.paused && test.open == 0 }

// stopped leaves the active tests running, for our caller to fail with its reason, and gives them the stacks.
func (t *transcript) stopped(stacks string) {
	running := t.running()
	active := slices.DeleteFunc(slices.Clone(running), func(test *test) bool { return !test.active() })
	for _, test := range active {
		if test != t.current {
			_, _ = io.WriteString(test.log, stacks)
		}
		test.result.Output = driver.Beginning(stacksOf(stacks, t.pkg.Functions[test.key.Test].Name))
		t.report(test)
	}
	for _, test := range running {
		if !slices.Contains(active, test) {
			t.abandon(test, "the run was stopped")
		}
	}
}

// died fails the tests under which the process ended, and reports whether there were any.
func (t *transcript) died(crash string, exit error) bool {
	message := driver.Beginning(cmp.Or(crash, fmt.Sprint("the process ended while the test ran: ", cmp.Or(exit, errors.New("exit 0")))))
	running := t.running()
	var culprits []*test
	if first, _, _ := strings.Cut(crash, "\n"); len(t.failing) > 0 && strings.Contains(first, " [recovered") {
		// Package testing has named the test that panicked, and then its parents.
		at := len(t.failing) - 1
		for at > 0 && t.failing[at-1].parent == t.failing[at] {
			at--
		}
		culprits = t.failing[at : at+1]
	} else {
		culprits = slices.DeleteFunc(slices.Clone(running), func(test *test) bool { return !test.active() })
	}
	for _, test := range culprits {
		if test != t.current {
			_, _ = io.WriteString(test.log, crash)
		}
		if test.result.Status == events.Failed {
			test.result.Message = message
			t.report(test)
			continue
		}
		t.fail(test, message)
	}
	for _, test := range running {
		if test.result.Status == events.Running {
			t.abandon(test, "another test ended the process")
		}
	}
	return len(culprits) > 0
}

// fail settles a test that did not end and is to blame.
func (t *transcript) fail(test *test, message string) {
	test.result.Status, test.result.Message = events.Failed, message
	test.result.Seconds = time.Since(test.result.Started).Round(time.Millisecond).Seconds()
	t.settle(test)
}

// abandon settles a test that did not end and is not to blame.
func (t *transcript) abandon(test *test, why string) {
	test.result.Status, test.result.Message = events.NotRun, "no result: "+why
	if test.hasFail {
		test.result.Status = events.Failed
	}
	t.settle(test)
	_ = test.log.Close()
}

// unfinished returns the top-level tests that have no result, unless the user wants to stop at a failure.
func (t *transcript) unfinished() []int {
	if t.pkg.Args.Has("test.failfast") {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.tests), func(i int) bool {
		test := t.byName[t.pkg.Functions[i].Name]
		return test != nil && test.result.Status != events.NotRun
	})
}

package tester

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// eachMode runs a test for each way in which we hear of specs.
func eachMode(t *testing.T, test func(t *testing.T, procs int, stream bool)) {
	t.Parallel()
	for _, procs := range []int{1, 2} {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("procs=%d,stream=%t", procs, stream), func(t *testing.T) {
				t.Parallel()
				test(t, procs, stream)
			})
		}
	}
}

func TestEveryKindOfResultIsToldApart(t *testing.T) {
	eachMode(t, func(t *testing.T, procs int, stream bool) {
		tr := newTrial(t, fakesuite.Shape{Stream: stream, Specs: append(
			specs("asks", fakesuite.Ask, "fails", fakesuite.Fail, "flakes", fakesuite.FailOnce, "measures", fakesuite.Measure,
				"panics", fakesuite.Panic, "prints 100%", fakesuite.Print, "skips", fakesuite.Skip),
			fakesuite.Node{Text: "pending", Pending: true},
			fakesuite.Node{Text: "steps", Ordered: true, Labels: []string{"sig-x"},
				Children: specs("first", fakesuite.Fail, "second", "")})})
		target := tr.target("one")
		target.Control = func(context.Context, wire.Request) (wire.Reply, error) {
			return wire.Reply{Info: control.Info{Deployment: "teapot"}}, nil
		}
		expectError(t, tr.run(RunOptions{Parallel: procs, Retries: 1, Targets: []Target{target}}), events.TestFailure,
			"3 of 9 tests failed")
		tr.expect(t, "asks: passed", "fails: failed", "flakes: flaky", "measures: passed", "panics: failed",
			"prints 100%: passed", "skips: skipped", "steps first: failed", "steps second: not-run")

		failed := tr.spec(t, "fails")
		if failed.Message != "wanted 2\ngot 3" || failed.Cluster != "one" || failed.Worker < 1 || failed.Started.IsZero() {
			t.Errorf("the failure is %+v", failed)
		}
		expectText(t, failed.Output, "about to fail")
		expectText(t, failed.Location, "suite_test.go:")
		expectText(t, tr.spec(t, "flakes").Message, "got 3")
		expectText(t, tr.spec(t, "panics").Message, "out of cheese")
		expectText(t, tr.spec(t, "skips").Message, "needs a moon")
		expectText(t, tr.read(t, tr.spec(t, "asks").Log), "deployment: teapot")
		log := tr.read(t, tr.spec(t, "prints 100%").Log)
		expectText(t, log, "writer of prints", "stdout of prints")
		if strings.Contains(log, "about to fail") {
			t.Errorf("a spec's log has another's output:\n%s", log)
		}
		got := tr.spec(t, "measures").Measurements
		if !slices.Equal(got, []events.Measurement{{Name: "startup/p99", Value: 1.5, Unit: "s", Limit: 5}}) {
			t.Errorf("measurements: %v", got)
		}
		// What is said before the report must not be taken back by it. Only a retry does that.
		for _, e := range tr.heard {
			if e.Spec != nil && e.Spec.Name != "flakes" && e.Spec.Status != events.Running &&
				e.Spec.Status != tr.spec(t, e.Spec.Name).Status {
				t.Errorf("%s was first called %s", e.Spec.Name, e.Spec.Status)
			}
		}
	})
}

var errTime = errors.New("time is up")

// stopAt runs the suite, and ends its context once the last spec has begun and ready holds.
func (tr *trial) stopAt(last string, ready func() bool, kill bool, options RunOptions) error {
	killed := make(chan struct{})
	if kill {
		close(killed)
	}
	ctx, stop := context.WithCancelCause(proc.WithScope(tr.t.Context(), proc.Scope{Grace: time.Hour, Kill: killed}))
	defer stop(nil)
	plan, done := tr.plan(Selection{}, Shard{}), make(chan error)
	go func() { done <- tr.runPlan(ctx, plan, options) }()
	clitest.Eventually(tr.t, last, func() bool { return slices.Contains(tr.file.Begun(), last) && ready() })
	stop(errTime)
	return <-done
}

func TestAnInterruptNamesTheRunningSpecAndCountsTheRest(t *testing.T) {
	eachMode(t, func(t *testing.T, procs int, stream bool) {
		tr := newTrial(t, fakesuite.Shape{
			Stream: stream, Specs: []fakesuite.Node{{Ordered: true, Children: specs("a", "", "b", fakesuite.Hang, "c", "")}},
		})
		err := tr.stopAt("b", func() bool { return true }, false, RunOptions{Parallel: procs})
		expectError(t, err, "", "time is up, while running:\n  b")
		if !errors.Is(err, errTime) {
			t.Errorf("%v does not wrap the cause", err)
		}
		tr.expect(t, "a: passed", "b: failed", "c: not-run")
	})
}

func TestAKilledSuiteKeepsItsFinishedSpecs(t *testing.T) {
	eachMode(t, func(t *testing.T, procs int, stream bool) {
		tr := newTrial(t, fakesuite.Shape{Stream: stream, Specs: append(specs("a", "", "b", fakesuite.Fail, "c", fakesuite.Skip),
			fakesuite.Node{Text: "d", Serial: true, Do: fakesuite.Freeze, Line: 9})}, "--ginkgo.seed=1")
		if procs == 1 {
			tr = newTrial(t, fakesuite.Shape{
				Stream: stream, Specs: inOrder(specs("a", "", "b", fakesuite.Fail, "c", fakesuite.Skip, "d", fakesuite.Freeze)),
			})
		}
		err := tr.stopAt("d", func() bool { return tr.result().Count(events.NotRun) <= 1 }, true, RunOptions{Parallel: procs})
		if procs > 1 && !stream {
			// Several processes print nothing of a spec until it ends or is interrupted.
			tr.expect(t, "a: passed", "b: failed", "c: skipped", "d: not-run")
			expectError(t, err, "", "no result:\n  d")
		} else {
			tr.expect(t, "a: passed", "b: failed", "c: skipped", "d: failed")
			expectError(t, err, "", "while running:\n  d")
		}
		if b, c := tr.spec(t, "b").Message, tr.spec(t, "c").Message; b != "wanted 2\ngot 3" || c != "needs a moon" {
			t.Errorf("the messages are %q and %q", b, c)
		}
	})
}

func TestAParallelSpecThatIgnoresTheInterruptIsNamed(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{
		Specs: []fakesuite.Node{
			{
				Text: "all", Labels: []string{"x"}, Children: []fakesuite.Node{
					{Text: "deaf", Do: fakesuite.Deaf}, {Text: "later", Serial: true},
				},
			},
		},
	})
	kill := make(chan struct{})
	ctx, stop := context.WithCancelCause(proc.WithScope(t.Context(), proc.Scope{Grace: time.Hour, Kill: kill}))
	plan, done := tr.plan(Selection{}, Shard{}), make(chan error)
	go func() { done <- tr.runPlan(ctx, plan, RunOptions{Parallel: 2, Grace: time.Hour}) }()
	clitest.Eventually(t, "the spec", func() bool { return len(tr.file.Begun()) > 0 })
	stop(errTime)
	clitest.Eventually(t, "Ginkgo's progress report", func() bool { return tr.spec(t, "all deaf").Status != events.NotRun })
	close(kill)
	expectError(t, <-done, "", "while running:\n  all deaf")
	tr.expect(t, "all deaf: failed", "all later: not-run")
}

func TestAnyDisagreementFails(t *testing.T) {
	t.Parallel()
	zero, seven := 0, 7
	for name, c := range map[string]struct {
		shape fakesuite.Shape
		want  string
		specs []string
	}{
		"exit 0 in mid-suite": {
			fakesuite.Shape{Specs: inOrder(specs("a", "", "b", fakesuite.Exit, "c", ""))}, "wrote no report, although it exited with 0",
			[]string{"a: passed", "b: failed", "c: not-run"},
		},
		"exit 0 after a pass": {
			fakesuite.Shape{Specs: specs("a", ""), AfterSuite: fakesuite.Exit}, "wrote no report", []string{"a: passed"},
		},
		"exit 0 after a fail": {
			fakesuite.Shape{Specs: specs("a", fakesuite.Fail), Exit: &zero}, "exited with 0 although specs failed", []string{"a: failed"},
		},
		"exit 7 after a pass": {
			fakesuite.Shape{Specs: specs("a", ""), Exit: &seven}, "no spec failed, yet the suite: exit 7", []string{"a: passed"},
		},
		"BeforeSuite fails": {
			fakesuite.Shape{Specs: specs("a", ""), BeforeSuite: fakesuite.Fail}, "BeforeSuite failed", []string{"a: not-run"},
		},
		"AfterSuite fails": {
			fakesuite.Shape{Specs: specs("a", ""), AfterSuite: fakesuite.Fail}, "AfterSuite failed", []string{"a: passed"},
		},
		"BeforeSuite skips": {fakesuite.Shape{Specs: specs("a", ""), BeforeSuite: fakesuite.Skip}, "no test ran", []string{"a: skipped"}},
		"every spec skips":  {fakesuite.Shape{Specs: specs("a", fakesuite.Skip)}, "no test ran", []string{"a: skipped"}},
		"an unplanned spec": {fakesuite.Shape{Specs: specs("a", ""), Extra: specs("z", "")}, "not planned: z", []string{"a: passed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, c.shape)
			expectError(t, tr.run(RunOptions{}), events.TestFailure, c.want)
			tr.expect(t, c.specs...)
		})
	}
}

func TestACrashedWorkerFailsTheRun(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Stream: true, Specs: specs("a", "", "b", fakesuite.Exit)})
	expectError(t, tr.run(RunOptions{Parallel: 2}), events.TestFailure)
	expectText(t, tr.spec(t, "b").Message, "did not finish")
}

func TestTheSuiteGetsTheRunsTimeAndItsPatternsUnchanged(t *testing.T) {
	t.Parallel()
	const focus, skip = `a "b" $HOME, \d|^Shaped.*prints$`, `Network\s 'x'`
	for _, procs := range []int{1, 2} {
		for _, limit := range []time.Duration{0, 3 * time.Hour} {
			tr := newTrial(t, fakesuite.Shape{Specs: specs("prints", fakesuite.Print, "other", "")})
			ctx, least, most := t.Context(), 10000*time.Hour, 100000*time.Hour
			if limit > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, limit)
				defer cancel()
				least, most = limit-30*time.Minute, limit
			}
			must(t, tr.runPlan(ctx, tr.plan(Selection{Focus: []string{focus, ""}, Skip: []string{skip}}, Shard{}),
				RunOptions{Parallel: procs}))
			args := tr.file.Trace()[0].Args
			if !slices.Contains(args, "--ginkgo.focus="+focus) || !slices.Contains(args, "--ginkgo.skip="+skip) {
				t.Errorf("the patterns were changed: %q", args)
			}
			flag := args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--ginkgo.timeout=") })]
			if timeout, _ := time.ParseDuration(strings.TrimPrefix(flag, "--ginkgo.timeout=")); timeout < least || timeout > most {
				t.Errorf("with a limit of %v, the suite got %s", limit, flag)
			}
		}
	}
}

func TestTheSuitesOwnTimeoutIsATimeout(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: specs("a", fakesuite.Hang)}, "--ginkgo.timeout=100ms")
	expectError(t, tr.run(RunOptions{}), events.TimedOut, "own timeout")
}

func TestAStrayThatHoldsTheOutputIsKilledAndReported(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: specs("a", fakesuite.Stray)})
	must(t, tr.run(RunOptions{}))
	expectText(t, strings.Join(tr.result().Notices, "\n"), "stray", "sleep")
}

func TestAFloodOfOutputGoesToTheLogOnly(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	tr := newTrial(t, fakesuite.Shape{
		Specs: inOrder(append([]fakesuite.Node{{Text: "a", Do: fakesuite.Flood, Bytes: size}}, specs("b", "")...)),
	})
	expectError(t, tr.run(RunOptions{}), events.TestFailure)
	tr.expect(t, "a: failed", "b: passed")
	a := tr.spec(t, "a")
	if logged := len(tr.read(t, a.Log)); logged < 2*size || len(a.Output) > 2*driver.MaxText {
		t.Errorf("the log has %d bytes and the event %d", logged, len(a.Output))
	}
	expectText(t, a.Output, "the last words")
}

func TestRepeatsGiveAFailureRateAndKeepEachReport(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: specs("a", fakesuite.JUnit, "b", fakesuite.FailSecond)})
	expectError(t, tr.run(RunOptions{Repeat: 3}), events.TestFailure)
	tr.expect(t, "a: passed", "b: failed")
	if b := tr.spec(t, "b"); b.Runs != 3 || b.Failures != 1 {
		t.Errorf("%d of %d runs failed, want 1 of 3", b.Failures, b.Runs)
	}
	for _, dir := range []string{".", "suite-002", "suite-003"} {
		expectText(t, tr.read(t, filepath.Join(dir, "junit_own.xml")), "testcase")
	}

	tr = newTrial(t, fakesuite.Shape{Specs: specs("b", fakesuite.FailSecond)})
	expectError(t, tr.run(RunOptions{UntilItFails: true}), events.TestFailure)
	if runs := len(tr.file.Begun()); runs != 2 {
		t.Errorf("ran %d times until it failed, want 2", runs)
	}
}

func TestUpstreamsReportIsKeptWhereDashboardsDoNotCountIt(t *testing.T) {
	t.Parallel()
	shape := fakesuite.Shape{Upstream: true, Specs: specs("a", fakesuite.JUnit)}
	tr := newTrial(t, shape)
	must(t, tr.run(RunOptions{Repeat: 2}))
	for written, kept := range map[string]string{
		"junit_01.xml": "logs/upstream-junit_01.xml", "suite-002/junit_01.xml": "logs/upstream-suite-002-junit_01.xml",
	} {
		expectText(t, tr.read(t, kept), "[It] a")
		if _, err := os.Stat(filepath.Join(tr.path, written)); err == nil {
			t.Errorf("%s repeats the specs", written)
		}
	}
	expectText(t, tr.read(t, "junit_own.xml"), "testcase")

	asked := newRunDir(t)
	tr = newTrial(t, shape, "--report-dir="+asked.path)
	tr.runDir = asked
	must(t, tr.run(RunOptions{}))
	expectText(t, tr.read(t, "junit_01.xml"), "[It] a")
}

func TestListingWritesNoneOfTheUsersReports(t *testing.T) {
	t.Parallel()
	report := filepath.Join(t.TempDir(), "mine.xml")
	tr := newTrial(t, fakesuite.Shape{Specs: specs("a", "")}, "--ginkgo.junit-report", report)
	plan := tr.plan(Selection{}, Shard{})
	if _, err := os.Stat(report); err == nil {
		t.Fatal("the dry run wrote a report of passes")
	}
	must(t, tr.runPlan(t.Context(), plan, RunOptions{Repeat: 2}))
	for _, path := range []string{report, filepath.Join(filepath.Dir(report), "suite-002", "mine.xml")} {
		_, err := os.Stat(path)
		must(t, err)
	}
}

func TestSpecsThatAreOnlyTaggedSerialRunAloneAndLast(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: specs("a [Serial]", fakesuite.Print, "b", "", "c", "", "d [Serial]", fakesuite.Print)})
	must(t, tr.run(RunOptions{Parallel: 2}))
	tr.expect(t, "a [Serial]: passed", "b: passed", "c: passed", "d [Serial]: passed")
	for _, step := range tr.file.Trace()[4:] {
		if !strings.Contains(step.Text, "Serial") || strings.Contains(strings.Join(step.Args, " "), "parallel.host") {
			t.Errorf("%+v is in the serial pass", step)
		}
	}
}

func TestTheBuiltinSuiteOverlapsItsQuickSpecsByDefault(t *testing.T) {
	t.Parallel()
	tr := trialOf(t, Source{})
	must(t, tr.run(RunOptions{}))
	tr.expect(t, "is [Brief]: passed", "is [Quick]: passed")
	expectText(t, tr.read(t, tr.spec(t, "is [Quick]").Log), "processes: 2")

	for want, selection := range map[string]Selection{
		"is [Slow]":       {Focus: []string{"Slow"}},
		"is [Flaky]":      {LabelFilter: "Flaky"},
		"is [Disruptive]": {Names: []string{"is [Disruptive]"}},
		"is [Brief]":      {Skip: []string{"Quick"}},
	} {
		if got := tr.plan(selection, Shard{}).Tests(); len(got) != 1 || got[0].Name != want {
			t.Errorf("%v selects %v", selection, got)
		}
	}
}

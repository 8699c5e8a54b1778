package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/signals"
)

// trial is a Runner with fake steps, on synctest's clock.
type trial struct {
	*Runner
	t          *testing.T
	began      time.Time
	interrupts chan signals.Interrupt
}

func try(t *testing.T, options Options, test func(trial)) {
	synctest.Test(t, func(t *testing.T) {
		interrupts := make(chan signals.Interrupt, signals.Leave)
		terminal := Unattended(rundir.NewRedactor(nil, nil))
		terminal.Interrupts = interrupts
		options.Grace, options.TimeoutSource = 30*time.Second, "--timeout"
		test(trial{New(options, terminal), t, time.Now(), interrupts})
	})
}

// run is the whole of a run.
func (r trial) run(work, teardown []Stage) (detached bool) {
	return r.Supervise(func() {
		_ = r.Work(r.t.Context(), work)
		r.Teardown(r.t.Context(), teardown)
		r.Emit(events.Event{End: &events.End{}})
	})
}

func (r trial) signalAt(at time.Duration, level signals.Level) {
	time.AfterFunc(at, func() { r.interrupts <- signals.Interrupt{Level: level, Signal: syscall.SIGINT} })
}

// expect checks how each step ended, the exit code, and how long the run took.
func (r trial) expect(steps string, code int, took time.Duration) {
	r.t.Helper()
	result := r.Recorder.Result()
	var got []string
	for _, step := range result.Steps {
		got = append(got, step.Name+" "+string(step.Status))
	}
	if strings.Join(got, ", ") != steps || result.ExitCode != code || time.Since(r.began) != took {
		r.t.Errorf("got %q, exit %d after %v\nwant %q, exit %d after %v", got, result.ExitCode, time.Since(r.began), steps, code, took)
	}
}

// takes returns a step that ends with err after a time, or as soon as it is cancelled.
func takes(name string, d time.Duration, err error) Runnable {
	return Runnable{Name: name, Run: func(ctx context.Context, _ Task) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func TestStagesRunInOrderAndTheirStepsTogether(t *testing.T) {
	try(t, Options{}, func(r trial) {
		left := takes("left out", time.Hour, nil)
		left.If = func(Status) bool { return false }
		r.run([]Stage{{takes("a", time.Minute, nil), left, takes("a", time.Minute, nil)}, nil, {takes("b", time.Second, nil)}},
			[]Stage{{takes("down", time.Second, nil)}})
		if took := time.Since(r.began); took != time.Minute+2*time.Second || r.Failed() {
			t.Errorf("the run took %v, and failed: %t", took, r.Failed())
		}
	})
}

func TestAFailureSkipsTheRestOfTheWorkUnlessItsStepSaysOtherwise(t *testing.T) {
	try(t, Options{}, func(r trial) {
		test := takes("test", time.Second, events.Classify(events.TestFailure, errors.New("wrong")))
		test.Continue = true
		r.run(
			[]Stage{{takes("optional", 0, ErrIgnoredFailure)}, {test},
				{takes("set-up", time.Second, errors.New("broken"))}, {takes("later", time.Hour, nil)}},
			[]Stage{{takes("dump", time.Second, errors.New("no logs"))}, {takes("down", time.Second, nil)}},
		)
		r.expect("optional skipped, test failed, set-up failed, later skipped, dump failed, down passed", 1, 4*time.Second)
		if why := r.Recorder.Result().Steps[3].Message; why != "set-up failed" {
			t.Errorf("the later step was skipped because %q", why)
		}
	})
}

func TestTheTimeoutEndsTheWorkButNotTheTeardown(t *testing.T) {
	try(t, Options{Timeout: time.Minute}, func(r trial) {
		r.run([]Stage{{takes("slow", time.Hour, nil)}, {takes("later", 0, nil)}}, []Stage{{takes("down", time.Hour, nil)}})
		r.expect("slow failed, later skipped, down passed", 124, time.Minute+time.Hour)
		if message := r.Recorder.Result().Problems[0].Message; message != "--timeout of 1m0s ran out during slow" {
			t.Errorf("the message is %q", message)
		}
	})
}

func TestAStepsOwnLimitEndsOnlyThatStep(t *testing.T) {
	try(t, Options{}, func(r trial) {
		slow, down := takes("slow", time.Hour, nil), takes("down", time.Hour, nil)
		slow.Continue, slow.Limit = true, Limit{Time: time.Minute, Source: "its timeout", Class: events.TimedOut}
		down.Limit = Limit{Time: time.Second, Class: events.Infrastructure, Failure: events.Leaked}
		r.run([]Stage{{slow}, {takes("later", time.Second, nil)}}, []Stage{{down}})
		r.expect("slow failed, later passed, down failed", 4, time.Minute+2*time.Second)
		if step := r.Recorder.Result().Steps[0]; step.Class != events.TimedOut ||
			!strings.Contains(step.Message, "within its timeout (1m0s)") {
			t.Errorf("got %+v", step)
		}
	})
}

func TestASignalStopsTheWorkAndSparesWhatIsReserved(t *testing.T) {
	try(t, Options{}, func(r trial) {
		removal := takes("removal", time.Minute, nil)
		removal.Limit.Reserved = true
		r.signalAt(time.Second, signals.Stop)
		r.run([]Stage{{removal}, {takes("up", 0, nil)}}, []Stage{{takes("down", time.Second, nil)}})
		r.expect("removal passed, up skipped, down passed", 130, time.Minute+time.Second)
	})
}

func TestASignalBeforeTheFirstStepKeepsItFromStarting(t *testing.T) {
	try(t, Options{}, func(r trial) {
		r.interrupts <- signals.Interrupt{Level: signals.Stop, Signal: syscall.SIGTERM}
		r.run([]Stage{{takes("up", 0, nil)}}, nil)
		r.expect("up skipped", 143, 0)
	})
}

func TestAThirdSignalDetachesOnlyIfAnotherProcessWouldFinish(t *testing.T) {
	for canDetach, took := range map[bool]time.Duration{true: 3 * time.Second, false: time.Hour + time.Second} {
		try(t, Options{CanDetach: func() bool { return canDetach }}, func(r trial) {
			for level := signals.Stop; level <= signals.Leave; level++ {
				r.signalAt(time.Duration(level)*time.Second, level)
			}
			detached := r.run([]Stage{{takes("test", time.Hour, nil)}}, []Stage{{takes("down", time.Hour, nil)}})
			if detached != canDetach || r.Unfinished() != canDetach || !closed(r.killRequested) || time.Since(r.began) != took {
				t.Errorf("detached: %t after %v, want %t after %v", detached, time.Since(r.began), canDetach, took)
			}
			time.Sleep(2 * time.Hour) // for the teardown that was left behind
		})
	}
}

func TestAStepThatPanicsOrIgnoresCancellationDoesNotStopTheTeardown(t *testing.T) {
	try(t, Options{Timeout: time.Minute}, func(r trial) {
		deaf := Runnable{Name: "deaf", Run: func(context.Context, Task) error {
			time.Sleep(time.Hour)
			return nil
		}}
		r.run([]Stage{{deaf}},
			[]Stage{{{Name: "panics", Run: func(context.Context, Task) error { panic("out of order") }}}, {takes("down", 0, nil)}})
		r.expect("deaf failed, panics failed, down passed", 124, time.Minute+r.Options.Grace+returnTime)
		if !r.Unfinished() || !strings.Contains(r.Recorder.Result().Steps[1].Message, "out of order") {
			t.Errorf("unfinished: %t; steps: %+v", r.Unfinished(), r.Recorder.Result().Steps)
		}
		time.Sleep(time.Hour)
	})
}

func TestAFailureWithinAStepLetsThatStepEndAndSkipsTheRest(t *testing.T) {
	try(t, Options{}, func(r trial) {
		test := Runnable{Name: "test", Run: func(ctx context.Context, task Task) error {
			_ = task.Run(ctx, Stage{takes("up", time.Second, errors.New("no cluster"))})
			return takes("", time.Minute, nil).Run(ctx, task)
		}}
		r.run([]Stage{{test}, {takes("later", 0, nil)}}, nil)
		var got []string
		for _, step := range r.Recorder.Result().Steps {
			got = append(got, fmt.Sprintf("%s %s %s", step.Name, step.Status, step.Message))
		}
		slices.Sort(got)
		if want := []string{"later skipped up failed", "test passed ", "up failed no cluster"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAVitalStepThatFailsCancelsTheOthersOfItsStage(t *testing.T) {
	try(t, Options{}, func(r trial) {
		build, up := takes("build", time.Second, events.Classify(events.TestFailure, errors.New("wrong"))), takes("up", time.Hour, nil)
		build.Vital = true
		r.run([]Stage{{build, up}}, nil)
		result := r.Recorder.Result()
		at := slices.IndexFunc(result.Steps, func(s events.Step) bool { return s.Name == "up" })
		if s := result.Steps[at]; s.Status != events.Skipped || s.Message != "build failed" ||
			result.ExitCode != 1 || time.Since(r.began) != time.Second {
			t.Errorf("got %+v and exit %d after %v", s, result.ExitCode, time.Since(r.began))
		}
	})
}

func TestAFullDiskIsNotTheUsersFailure(t *testing.T) {
	try(t, Options{}, func(r trial) {
		r.run([]Stage{{takes("build", 0, events.Classify(events.TestFailure, fmt.Errorf("write: %w", syscall.ENOSPC)))}}, nil)
		r.expect("build failed", 3, 0)
	})
}

// counting notes how many steps each rewriting of the reports had.
type counting struct {
	Recorder
	written *[]int
}

func (c counting) WriteReports() error {
	*c.written = append(*c.written, len(c.Result().Steps))
	return nil
}

func TestTheReportsCostLinearTime(t *testing.T) {
	try(t, Options{}, func(r trial) {
		var written []int
		r.Recorder = counting{r.Recorder, &written}
		r.run(slices.Repeat([]Stage{{takes("quick", 0, nil)}}, 1000), nil)
		total := 0
		for _, steps := range written {
			total += steps
		}
		if total > 13*1000 || written[len(written)-1] < 900 || written[eagerReports-1] != eagerReports {
			t.Errorf("the reports were written at %v steps", written)
		}
	})
}

func TestTheReportsAreNotRewrittenWhileAStepRuns(t *testing.T) {
	try(t, Options{}, func(r trial) {
		var written []int
		r.Recorder = counting{r.Recorder, &written}
		test := Runnable{Name: "test", Run: func(ctx context.Context, task Task) error {
			before := len(written)
			err := task.RunStep(ctx, takes("upgrade", time.Hour, nil))
			if len(written) != before {
				t.Error("the reports were written under a test")
			}
			return err
		}}
		r.run(append(slices.Repeat([]Stage{{takes("quick", 0, nil)}}, 100), Stage{test}), nil)
	})
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
)

// returnTime is how long a cancelled call may take to return once its processes are dead.
const returnTime = 20 * time.Second

var (
	// ErrIgnoredFailure marks a failure that does not fail the run. Its step shows as skipped.
	ErrIgnoredFailure = errors.New("it failed, which does not fail the run")
	// ErrStuck is a call that outlived its cancellation.
	ErrStuck = errors.New("the call ignores cancellation and still runs")
)

// Runnable is a step that is ready to run, and one case of junit_runner.xml.
type Runnable struct {
	Name    string
	Cluster string // empty if the step is not about one cluster
	Limit   Limit
	// Continue lets later stages run although the step failed.
	Continue bool
	// Vital cancels the other steps of its stage when it fails. They show as skipped.
	Vital bool
	// If is asked when the step's turn comes, and false leaves the step out. Nil is true.
	If func(Status) bool
	// Describe tells --dry-run what the step would do, without I/O. It is nil for a
	// step that a run in which nothing fails leaves out.
	Describe func() Description
	Run      func(context.Context, Task) error
}

// Stage is a set of steps that run side by side.
type Stage []Runnable

// Limit bounds a step. The zero value leaves it to the run's timeout.
type Limit struct {
	Time time.Duration
	// Source names the setting that Time comes from.
	Source string
	// Class is that of running out of Time.
	Class events.Class
	// Grace, if set, replaces the run's time from SIGINT to SIGKILL.
	Grace *time.Duration
	// Reserved keeps a first signal and the run's timeout from stopping the step once it has begun.
	Reserved bool
	// Unhurried keeps a second signal from ending Grace early.
	Unhurried bool
	// Failure, if set, is the class of every failure of the step.
	Failure events.Class
}

// LeftOut ends a step that turned out to be none of this run's. It shows as skipped.
type LeftOut struct{ Why error }

func (l LeftOut) Error() string { return l.Why.Error() }

// NoneRan marks a failure whose only cause is that no test ran, which other shards can make up for.
type NoneRan struct{ Err error }

func (n NoneRan) Error() string { return n.Err.Error() }
func (n NoneRan) Unwrap() error { return n.Err }

// Status is how the run stands when a step's turn comes.
type Status struct {
	Failed  bool // something has gone wrong
	Killing bool // a second signal has come
}

func (r *Runner) wants(s Runnable) bool {
	return s.If == nil || s.If(Status{Failed: r.Failed(), Killing: closed(r.killRequested)})
}

// RunStep runs one step within its limit, with a log of its own, and records how it ended.
func (r *Runner) RunStep(ctx context.Context, s Runnable) error {
	r.stepBegins()
	defer r.stepEnds()
	event := r.stepEvent(s, events.Running)
	log, closeLog := r.openLog(&event)
	r.Emit(events.Event{Step: new(event)})

	ctx, grace, cancel := r.limit(ctx, s)
	defer cancel()
	task := r.task(event, log)
	err := bounded(ctx, grace, func() error { return s.Run(ctx, task) })
	closeLog()

	event.Status = events.Passed
	if errors.Is(err, ErrIgnoredFailure) || errors.As(err, new(LeftOut)) {
		event.Status, event.Message, err = events.Skipped, err.Error(), nil
	} else if needless, ok := errors.AsType[LeftOut](context.Cause(ctx)); ok && err != nil && !errors.Is(err, ErrStuck) {
		event.Status, event.Message, err = events.Skipped, needless.Error(), nil
	} else if err != nil {
		r.failed.Store(true)
		event.Status, event.Class, event.Message = events.Failed, events.ClassOf(err, events.Infrastructure), err.Error()
		_, event.NoneRan = errors.AsType[NoneRan](err)
		if cause := context.Cause(ctx); cause != nil {
			event.Class = events.ClassOf(cause, events.Infrastructure)
			if !errors.Is(err, cause) {
				event.Message = fmt.Sprintf("%v: %v", cause, err)
			}
		}
		if event.Class == events.TestFailure && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
			event.Class = events.Infrastructure
		}
		if s.Limit.Failure != "" {
			event.Class = s.Limit.Failure
		}
	}
	if errors.Is(err, ErrStuck) {
		r.unfinished.Store(true)
	}
	r.Emit(events.Event{Step: &event})
	return err
}

func (r *Runner) stepEvent(s Runnable, status events.Status) events.Step {
	event := events.Step{Name: s.Name, Status: status}
	if r.Options.NameClusters {
		event.Cluster = s.Cluster
	}
	return event
}

// limit gives a step its time, and its commands their grace period.
func (r *Runner) limit(ctx context.Context, s Runnable) (_ context.Context, grace time.Duration, cancel func()) {
	scope := proc.Scope{Tag: r.Options.Tag, Grace: r.Options.Grace, Kill: r.killRequested}
	if s.Limit.Grace != nil {
		scope.Grace = *s.Limit.Grace
	}
	if s.Limit.Unhurried {
		scope.Kill = nil
	}
	if s.Limit.Reserved {
		ctx = context.WithoutCancel(ctx)
	}
	ctx = proc.WithScope(ctx, scope)
	if s.Limit.Time == 0 {
		return ctx, scope.Grace, func() {}
	}
	ctx, stop := context.WithCancelCause(ctx)
	timer := time.AfterFunc(s.Limit.Time, func() {
		late := fmt.Errorf("%s did not finish within %s (%v)%s", s.Name, s.Limit.Source, s.Limit.Time, r.runningTests())
		stop(events.Classify(s.Limit.Class, late))
	})
	return ctx, scope.Grace, func() {
		timer.Stop()
		stop(nil)
	}
}

// bounded calls do, and gives up on it if it panics or outlives ctx by too long.
func bounded(ctx context.Context, grace time.Duration, do func() error) error {
	returned := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				returned <- fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		returned <- do()
	}()
	select {
	case err := <-returned:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-returned:
		return err
	case <-time.After(grace + returnTime):
		return ErrStuck
	}
}

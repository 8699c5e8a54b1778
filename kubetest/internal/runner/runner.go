// Package runner runs stages of steps. It knows their order, signals and
// timeouts, and records what happens; it knows no particular step.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/signals"
)

// Terminal is the user's side of a run.
type Terminal struct {
	Events events.Sink
	// Stream, if set, returns a writer for a copy of one step's log.
	Stream     func() io.Writer
	Interrupts <-chan signals.Interrupt
	Redactor   *rundir.Redactor
	// Transcript, which an upload needs, writes what the console has shown of a run that ended so.
	Transcript func(io.Writer, events.Result) error
}

// Unattended returns the terminal of work that nobody watches.
func Unattended(redactor *rundir.Redactor) Terminal {
	return Terminal{Events: nowhere{}, Redactor: redactor}
}

// Options are a Runner's settings. Change them only while no step runs.
type Options struct {
	// Tag marks the processes of the run's steps.
	Tag string
	// Env is the environment that steps start from.
	Env []string
	// Timeout bounds Work, unless it is 0. TimeoutSource names where it comes from.
	Timeout       time.Duration
	TimeoutSource string
	// Grace is the time from SIGINT to SIGKILL.
	Grace time.Duration
	// NameClusters tells apart the steps of a run with several clusters.
	NameClusters bool
	// Promise says, in the answer to a signal, what teardown will do. Without it, signals get no answer.
	Promise string
	// CanDetach reports whether another process would finish the run if this one ended. Nil is false.
	CanDetach func() bool
}

// Runner is a run in progress.
type Runner struct {
	Options Options
	// Recorder starts out in memory. Replace it before the first step.
	Recorder Recorder

	terminal Terminal

	aborted context.Context // ends when Work must
	abort   context.CancelCauseFunc
	stopped context.Context // ends when Work must begin no further step
	stop    context.CancelCauseFunc

	stopRequested   chan struct{} // closed by the first signal
	killRequested   chan struct{} // by the second
	detachRequested chan struct{} // by the third

	failed     atomic.Bool
	unfinished atomic.Bool
	unwritable sync.Once
	reports    reportPace
}

// New returns a Runner that has run nothing.
func New(options Options, terminal Terminal) *Runner {
	r := &Runner{
		Options: options, terminal: terminal, Recorder: inMemory(terminal),
		stopRequested: make(chan struct{}), killRequested: make(chan struct{}), detachRequested: make(chan struct{}),
	}
	r.aborted, r.abort = context.WithCancelCause(context.Background())
	r.stopped, r.stop = context.WithCancelCause(context.Background())
	return r
}

// Work runs the stages until a step fails that the rest depends on, a signal comes or time is up.
// It returns why the last of them did not run, or nil.
func (r *Runner) Work(ctx context.Context, stages []Stage) (blocked error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if cause := context.Cause(r.aborted); cause != nil {
		cancel(cause) // not even the first step may start
	}
	defer context.AfterFunc(r.aborted, func() { cancel(context.Cause(r.aborted)) })()
	ctx, stopClock := r.startClock(ctx)
	defer stopClock()
	return r.sequence(ctx, stages)
}

// sequence runs the stages in order. Once one blocks the rest or ctx ends, it records them as skipped and says why.
func (r *Runner) sequence(ctx context.Context, stages []Stage) (blocked error) {
	for _, stage := range stages {
		blocked = cmp.Or(blocked, context.Cause(ctx), context.Cause(r.aborted), context.Cause(r.stopped))
		if blocked != nil {
			r.skip(stage, blocked)
		} else {
			blocked = r.runStage(ctx, stage)
		}
	}
	return blocked
}

// Teardown runs every stage, whatever fails and even if ctx has ended.
func (r *Runner) Teardown(ctx context.Context, stages []Stage) {
	for _, stage := range stages {
		_ = r.runStage(context.WithoutCancel(ctx), stage) // the recorder has each failure
	}
}

// runStage runs a stage's steps together, and says so if one of them blocks the rest.
func (r *Runner) runStage(ctx context.Context, stage Stage) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	blocking := make([]error, len(stage))
	for i, step := range stage {
		if r.wants(step) {
			running.Go(func() {
				if err := r.RunStep(ctx, step); err != nil && !step.Continue {
					blocking[i] = fmt.Errorf("%s failed", step.Name)
				}
				if blocking[i] != nil && step.Vital {
					cancel(LeftOut{blocking[i]})
				}
			})
		}
	}
	running.Wait()
	return cmp.Or(blocking...)
}

func (r *Runner) skip(stage Stage, why error) {
	for _, step := range stage {
		if r.wants(step) {
			event := r.stepEvent(step, events.Skipped)
			event.Message = why.Error()
			r.Emit(events.Event{Step: &event})
		}
	}
}

// Failed reports whether anything has gone wrong so far.
func (r *Runner) Failed() bool { return r.failed.Load() }

// Unfinished reports whether a call still runs that the Runner gave up on.
func (r *Runner) Unfinished() bool { return r.unfinished.Load() }

// Emit records an event.
func (r *Runner) Emit(e events.Event) { r.Recorder.Emit(e) }

// Noticef records a line that the user should see.
func (r *Runner) Noticef(format string, args ...any) {
	r.Emit(events.Event{Notice: fmt.Sprintf(format, args...)})
}

// Problem fails the run for a reason that is no step's.
func (r *Runner) Problem(class events.Class, err error) {
	r.failed.Store(true)
	r.Emit(events.Event{Problem: &events.Problem{Class: class, Message: err.Error()}})
}

// Abort is a Problem that also ends Work.
func (r *Runner) Abort(class events.Class, err error) {
	r.Problem(class, err)
	r.abort(events.Classify(class, err))
}

// Metadata records one entry of metadata.json.
func (r *Runner) Metadata(key, value string) {
	r.Emit(events.Event{Metadata: map[string]string{key: value}})
}

func (r *Runner) cannotWrite(err error) {
	r.unwritable.Do(func() {
		r.Abort(events.Infrastructure, fmt.Errorf("%w; make room, or choose another with --dump", err))
	})
}

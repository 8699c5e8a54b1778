package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals"
)

// abort fails the run and ends its work; teardown follows.
func (e *execution) abort(class events.Class, err error) {
	e.problem(class, err)
	e.stopWork(events.Classify(class, err))
}

// startClock aborts the work when Budgets.Timeout is over.
func (e *execution) startClock(ctx context.Context) (_ context.Context, stop func()) {
	limit := e.Budgets.Timeout
	if limit == 0 {
		return ctx, func() {}
	}
	rang := make(chan struct{})
	timer := time.AfterFunc(limit, func() {
		defer close(rang)
		if ctx.Err() == nil {
			e.abort(events.TimedOut, fmt.Errorf("%s of %v ran out%s", e.Budgets.TimeoutSource, limit, e.doing()))
		}
	})
	return deadlined{ctx, time.Now().Add(limit)}, func() {
		if !timer.Stop() {
			<-rang
		}
	}
}

// checkTimeout is the row by which dashboards tell a slow job from a broken one.
func (e *execution) checkTimeout(context.Context, task) error {
	if slices.ContainsFunc(e.book.Result().Problems, func(p events.Problem) bool { return p.Class == events.TimedOut }) {
		return events.Classify(events.TimedOut, errors.New("kubetest --timeout triggered"))
	}
	return nil
}

// deadlined tells steps the deadline, while the clock alone ends the context,
// after it has noted what was running.
type deadlined struct {
	context.Context
	deadline time.Time
}

func (d deadlined) Deadline() (time.Time, bool) { return d.deadline, true }

// doing names the running steps and specs, as the end of a sentence.
func (e *execution) doing() string {
	steps, specs := e.book.Running()
	var text strings.Builder
	for i, step := range steps {
		if i == 0 {
			text.WriteString(" during " + step.Name)
		} else if step.Name != steps[i-1].Name {
			text.WriteString(" and " + step.Name)
		}
	}
	for _, spec := range specs {
		text.WriteString("\n  running: " + spec.Name)
	}
	return text.String()
}

// watch acts on signals and on a run directory that can no longer be written.
func (e *execution) watch() (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	select {
	case interrupt := <-e.Interrupts: // it came before the first step, which must not start
		e.interrupted(interrupt)
	default:
	}
	go func() {
		defer close(done)
		failed := e.book.Failed()
		for {
			select {
			case <-stopped:
				return
			case interrupt := <-e.Interrupts:
				e.interrupted(interrupt)
			case <-failed:
				failed = nil
				e.cannotWrite(e.book.Err())
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

func (e *execution) cannotWrite(err error) {
	e.unwritable.Do(func() {
		e.abort(events.Infrastructure, fmt.Errorf("%w; make room, or choose another with --dump", err))
	})
}

func (e *execution) interrupted(interrupt signals.Interrupt) {
	teardown := "the cluster is removed"
	if !e.Down {
		teardown = "a half-built cluster is removed"
	}
	switch interrupt.Level {
	case signals.Stop:
		close(e.stopping)
		e.failed.Store(true)
		e.book.Emit(events.Event{Problem: &events.Problem{
			Class: events.Interrupted, Signal: int(interrupt.Signal), Message: interrupt.Error() + e.doing(),
		}})
		e.stopWork(events.Classify(events.Interrupted, interrupt))
		e.notice("stopping: a running test or Up has %v to clean up, then logs are dumped and %s. Another Ctrl-C kills it and skips the dump.", e.Budgets.Grace, teardown)
	case signals.Kill:
		close(e.hurry)
		next := "Another Ctrl-C returns the prompt and finishes in the background."
		if !e.guardianOutlivesUs() {
			next = "Teardown cannot be interrupted."
		}
		e.notice("killing what runs and skipping the log dump; %s all the same. %s", teardown, next)
	case signals.Leave:
		if !e.guardianOutlivesUs() {
			e.notice("still tearing down: the guardian would die with this container, or is dead, and the cluster would leak")
			return
		}
		e.notice("leaving teardown and the reports to the guardian, in the background; \"kubetest sweep\" waits for it")
		e.journal.SkipDump = true
		_ = e.journal.Save() // without it the guardian dumps logs first, which does no harm
		close(e.leave)
	}
}

func (e *execution) guardianOutlivesUs() bool {
	return len(e.guardianEnded) == 0 && os.Getpid() != 1 && e.machine.Getenv("JOB_SPEC") == "" && e.machine.Getenv("PROW_JOB_ID") == ""
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

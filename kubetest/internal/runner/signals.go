package runner

import (
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals"
)

// Supervise calls do, and meanwhile acts on signals and on a run directory that can no
// longer be written. It returns early, with do still running, if the user asked to detach.
func (r *Runner) Supervise(do func()) (detached bool) {
	select {
	case interrupt := <-r.terminal.Interrupts: // it came before the first step, which must not start
		r.interrupted(interrupt)
	default:
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	for unwritable := r.Recorder.Failed(); ; {
		select {
		case <-done:
			return false
		case <-r.detachRequested:
			r.unfinished.Store(true)
			return true
		case interrupt := <-r.terminal.Interrupts:
			r.interrupted(interrupt)
		case <-unwritable:
			unwritable = nil
			r.cannotWrite(r.Recorder.Err())
		}
	}
}

func (r *Runner) interrupted(interrupt signals.Interrupt) {
	canDetach := r.Options.CanDetach != nil && r.Options.CanDetach()
	switch interrupt.Level {
	case signals.Stop:
		close(r.stopRequested)
		r.failed.Store(true)
		r.Emit(events.Event{Problem: &events.Problem{
			Class: events.Interrupted, Signal: int(interrupt.Signal), Message: interrupt.Error() + r.Doing(),
		}})
		r.abort(events.Classify(events.Interrupted, interrupt))
		r.answerf("stopping: a running test or Up has %v to clean up, then logs are dumped and %s. "+
			"Another Ctrl-C kills it and skips the dump.", r.Options.Grace, r.Options.Promise)
	case signals.Kill:
		r.RequestKill()
		next := "Another Ctrl-C returns the prompt and finishes in the background."
		if !canDetach {
			next = "Teardown cannot be interrupted."
		}
		r.answerf("killing what runs and skipping the log dump; %s all the same. %s", r.Options.Promise, next)
	case signals.Leave:
		if !canDetach {
			r.answerf("still tearing down: the guardian would die with this container, or is dead, and the cluster would leak")
			return
		}
		r.answerf("leaving teardown and the reports to the guardian, in the background; \"kubetest sweep\" waits for it")
		close(r.detachRequested)
	}
}

func (r *Runner) answerf(format string, args ...any) {
	if r.Options.Promise != "" {
		r.Noticef(format, args...)
	}
}

// RequestKill does what a second signal does. Call it at most once.
func (r *Runner) RequestKill() { close(r.killRequested) }

// Stopping reports whether a signal has come.
func (r *Runner) Stopping() bool { return closed(r.stopRequested) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// startClock aborts the work when Timeout is over.
func (r *Runner) startClock(ctx context.Context) (_ context.Context, stop func()) {
	if r.Options.Timeout == 0 {
		return ctx, func() {}
	}
	rang := make(chan struct{})
	timer := time.AfterFunc(r.Options.Timeout, func() {
		defer close(rang)
		if ctx.Err() == nil {
			r.Abort(events.TimedOut, fmt.Errorf("%s of %v ran out%s", r.Options.TimeoutSource, r.Options.Timeout, r.Doing()))
		}
	})
	return deadlined{ctx, time.Now().Add(r.Options.Timeout)}, func() {
		if !timer.Stop() {
			<-rang
		}
	}
}

// deadlined tells steps the deadline, while the clock alone ends the context,
// after it has noted what was running.
type deadlined struct {
	context.Context
	deadline time.Time
}

func (d deadlined) Deadline() (time.Time, bool) { return d.deadline, true }

// Doing names the running steps and tests, as the end of a sentence.
func (r *Runner) Doing() string {
	steps, _ := r.Recorder.Running()
	var text strings.Builder
	for i, step := range steps {
		if i == 0 {
			text.WriteString(" during " + step.Name)
		} else if step.Name != steps[i-1].Name {
			text.WriteString(" and " + step.Name)
		}
	}
	return text.String() + r.runningTests()
}

func (r *Runner) runningTests() string {
	_, tests := r.Recorder.Running()
	var text strings.Builder
	for _, test := range tests {
		text.WriteString("\n  running: " + test.Name)
	}
	return text.String()
}

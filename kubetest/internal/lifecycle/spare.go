package lifecycle

import (
	"context"
	"errors"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// makeSpare brings up the spare that a run has entered in the ledger. It is kept only once it is whole.
func makeSpare(ctx context.Context, environment cluster.Environment, name string, terminal runner.Terminal) error {
	record, err := environment.Ledger.Read(name)
	if err != nil {
		return err
	}
	request, err := environment.Like(record)
	if err != nil {
		return err
	}
	terminal.Events = &failureNotes{Sink: terminal.Events, note: func(why string) {
		_ = environment.NoteSpareFailure(name, terminal.Redactor.String(why)) // the spare must be removed all the same
	}}
	r, err := begin(ctx, environment, job.Job{
		Clusters: job.Clusters{Names: []string{name}, Origin: job.Kept, Request: request, TTL: cluster.SpareTTL},
		Down:     true, Timeouts: job.Timeouts{Grace: job.DefaultGrace}.Complete(request.Deployer.DownTime),
	}, terminal)
	if err != nil {
		return err
	}
	c := r.clusters[0]
	if c.Recorded() {
		planner := r.plan()
		if err = r.runner.Work(ctx, planner.BringUp(planner.Sites)); err == nil && !r.runner.Failed() {
			c.Policy.Fate = ledger.Keep
			err = c.Hold()
		}
		tearDown(ctx, r, planner)
	}
	return errors.Join(err, leaveLedger(r))
}

// failureNotes passes events on, and notes the first step that fails.
type failureNotes struct {
	events.Sink
	note  func(why string)
	first sync.Once
}

func (n *failureNotes) Emit(e events.Event) {
	if e.Step != nil && e.Step.Status == events.Failed {
		n.first.Do(func() { n.note(e.Step.Name + " failed: " + e.Step.Message) })
	}
	n.Sink.Emit(e)
}

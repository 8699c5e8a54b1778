package lifecycle

import (
	"context"
	"errors"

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

package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Dump collects a cluster's objects and logs into dir.
func Dump(r *job.Run, c *cluster.Cluster, dir string) runner.Step {
	return runner.Step{
		Name: "DumpClusterLogs", Cluster: c.Name(), Limit: r.Job.Timeouts.ForDump(), Continue: true,
		If: func() bool {
			return c.MayExist() && !r.Killing() && r.Path() != "" && c.Record().Phase != ledger.Removing
		},
		Describe: func() runner.Description {
			return runner.Does("collect logs, within %v", r.Job.Timeouts.Dump)().With(Scripts(r, c, dir).Logs...)
		},
		Run: func(ctx context.Context, t runner.Task) error { return collect(ctx, r, t, c, dir) },
	}
}

// finalDump is left out where the logs would tell nothing: of a good cluster that stays untested, or of a spare.
func finalDump(r *job.Run, c *cluster.Cluster) runner.Step {
	step := Dump(r, c, logDir(r, c))
	possible, tests := step.If, r.Job.HasTests()
	step.If = func() bool {
		return possible() && c.Record().Spare == nil && (c.Record().Phase == ledger.Creating || tests && c.Usable() || r.Failed() || c.ToRemove())
	}
	if !tests && !r.Job.Down {
		step.Describe = nil
	}
	return step
}

func logDir(r *job.Run, c *cluster.Cluster) string {
	if len(r.Clusters) > 1 {
		return filepath.Join(r.Dir(), "logs", "cluster-"+c.Name())
	}
	return filepath.Join(r.Dir(), "logs", "cluster")
}

// collect gathers, side by side, the API's objects and the logs of the deployer and the add-ons.
func collect(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster, dir string) error {
	record := *c.Record()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(awaitHaste(ctx, r)) }()

	collectors := cluster.Parts[deployers.LogCollector](c, t.Host)
	var collecting sync.WaitGroup
	errs := make([]error, len(collectors)+1)
	for i, collector := range collectors {
		collecting.Go(func() { errs[i] = collector.CollectLogs(ctx, record.Ref, dir) })
	}
	if record.Phase == ledger.Up && !record.Cluster.NoAPI {
		errs[len(collectors)] = evidence.Dump(ctx, record.Ref.Kubeconfig(), dir, record.Created)
	}
	collecting.Wait()
	return errors.Join(errs...)
}

// awaitHaste returns why a dump must make way for Down, or nil once ctx ends.
func awaitHaste(ctx context.Context, r *job.Run) error {
	var overdue <-chan time.Time
	for stopping := r.StopRequested(); ; stopping = nil {
		select {
		case <-ctx.Done():
			return nil
		case <-r.KillRequested():
			return events.Classify(events.Interrupted, errors.New("cut short by a second signal"))
		case <-overdue:
			return events.Classify(events.Interrupted, errors.New("cut short, so that teardown ends before Prow kills the job"))
		case <-stopping:
			if limit := r.Job.Timeouts.DumpAfterSignal; limit > 0 {
				overdue = time.After(limit)
			}
		}
	}
}

// Package lifecycle carries out jobs from their first step to their last report,
// and finishes the runs whose process died.
package lifecycle

import (
	"context"
	"errors"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// Outcome is how a run ended.
type Outcome struct {
	events.Result
	// Reported also has the earlier commands on the cluster, as the reports do.
	Reported events.Result
	Dir      string // the run directory, or "" if there is none
}

// Execute carries out a job. An error means that the run could not begin, and nothing was created.
func Execute(ctx context.Context, environment cluster.Environment, j job.Job, terminal runner.Terminal) (Outcome, error) {
	r, err := begin(ctx, environment, j, terminal)
	if err != nil {
		return Outcome{}, err
	}
	planner := r.plan()
	detached := r.runner.Supervise(func() {
		awaitSweep := sweepBeside(ctx, r)
		blocked := r.runner.Work(ctx, planner.Work())
		planner.EndWork(ctx, r.runner.Task(), blocked)
		tearDown(ctx, r, planner)
		awaitSweep()
		finish(ctx, r)
	})
	return end(r, detached), nil
}

// tearDown is the same for a run, its guardian and a sweep.
func tearDown(ctx context.Context, r *run, planner *steps.Planner) {
	ctx = context.WithoutCancel(ctx)
	for _, c := range r.clusters {
		c.Decide(r.runner.Failed() && !r.runner.Stopping())
	}
	r.runner.Teardown(ctx, planner.Teardown(r.journal.Cleanups))
	for _, c := range r.clusters {
		var rerun []string
		if kept := r.job.Rerun.Kept; kept != nil && len(r.clusters) == 1 {
			rerun = append(append(rerun, kept...), "--cluster="+c.Name())
		}
		c.Release(ctx, rerun)
	}
}

// end takes a finished run out of the ledger. An unfinished one stays there, and our exit wakes its guardian.
func end(r *run, detached bool) Outcome {
	if detached {
		r.journal.SkipDump = true
		_ = r.journal.Save() // without it the guardian dumps logs first, which does no harm
	}
	r.runner.UpdateReports()
	outcome := Outcome{Result: r.runner.Recorder.Result(), Reported: r.runner.Recorder.Result(), Dir: r.dir()}
	if dir, ok := r.runner.Recorder.(*rundir.Dir); ok {
		outcome.Reported = dir.Reported()
	}
	if !r.runner.Unfinished() {
		_ = errors.Join(r.runner.Recorder.Close(), leaveLedger(r)) // a sweep removes what these leave
	}
	return outcome
}

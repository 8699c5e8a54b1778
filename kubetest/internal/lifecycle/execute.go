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
	plan := steps.NewPlan(r)
	detached := r.Supervise(func() {
		awaitSweep := sweepBeside(ctx, r)
		blocked := r.Work(ctx, plan.Work())
		steps.AbandonTests(ctx, r, blocked)
		tearDown(ctx, r, plan)
		awaitSweep()
		finish(ctx, r)
	})
	return end(r, detached), nil
}

// tearDown is the same for a run, its guardian and a sweep.
func tearDown(ctx context.Context, r *job.Run, plan *steps.Plan) {
	ctx = context.WithoutCancel(ctx)
	r.EndWork(ctx)
	for _, c := range r.Clusters {
		c.Decide()
	}
	r.Teardown(ctx, plan.Teardown())
	for _, c := range r.Clusters {
		var rerun []string
		if kept := r.Job.Rerun.Kept; kept != nil && len(r.Clusters) == 1 {
			rerun = append(append(rerun, kept...), "--cluster="+c.Name())
		}
		c.Release(ctx, rerun)
	}
}

// end takes a finished run out of the ledger. An unfinished one stays there, and our exit wakes its guardian.
func end(r *job.Run, detached bool) Outcome {
	if detached {
		r.Journal.SkipDump = true
		_ = r.Journal.Save() // without it the guardian dumps logs first, which does no harm
	}
	r.UpdateReports()
	outcome := Outcome{Result: r.Result(), Reported: r.Result(), Dir: r.Path()}
	if dir, ok := r.Recorder.(*rundir.Dir); ok {
		outcome.Reported = dir.Reported()
	}
	if !r.Unfinished() {
		_ = errors.Join(r.Close(), leaveLedger(r)) // a sweep removes what these leave
	}
	return outcome
}

package lifecycle

import (
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// Describe returns the steps of a run in which nothing fails. It reads the ledger, and does nothing else.
func Describe(environment cluster.Environment, j job.Job) []runner.Description {
	r := job.NewRun(environment, j, runner.Unattended(rundir.NewRedactor(nil, nil)), &ledger.Run{})
	for _, c := range r.Clusters {
		if record, err := environment.Ledger.Read(c.Name()); err == nil && j.Clusters.Recorded() {
			*c.Record() = record
			if deployer, err := environment.DeployerOf(record); err == nil {
				c.Deployer = deployer
			}
		}
	}
	plan := steps.NewPlan(r)
	described := append([]runner.Description{}, runner.Describe(plan.Work())...)
	last := plan.Teardown() // it has the cleanups that describing the work has noted
	if j.Upload != nil {
		last = append(last, runner.Stage{steps.Upload(r, events.Result{})})
	}
	return append(described, runner.Describe(last)...)
}

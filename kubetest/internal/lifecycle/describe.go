package lifecycle

import (
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// Describe returns the steps of a run in which nothing fails. It reads the ledger, and does nothing else.
func Describe(environment cluster.Environment, j job.Job) []runner.Description {
	build := cluster.NewBuild(environment.Fetcher, j.Release.Extract)
	clusters := handles(&cluster.Manager{Environment: environment}, j, build)
	if j.Clusters.Recorded() {
		for _, c := range clusters {
			c.Peek()
		}
	}
	planner := steps.NewPlanner(steps.Inputs{Job: j, Environment: environment, Build: build, Clusters: clusters, Dir: j.Dump})
	described := append([]runner.Description{}, runner.Describe(planner.Work())...)
	last := planner.Teardown(j.Deferred) // it has the cleanups that describing the work has noted
	if j.Upload != nil {
		last = append(last, runner.Stage{steps.Upload{To: *j.Upload}.Runnable()})
	}
	return append(described, runner.Describe(last)...)
}

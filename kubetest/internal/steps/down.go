package steps

import (
	"context"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func down(r *job.Run, c *cluster.Cluster) runner.Step {
	limit := r.Job.Timeouts.ForDown()
	limit.Unhurried, limit.Failure = true, events.Leaked
	return runner.Step{
		Name: "TearDown", Cluster: c.Name(), Limit: limit, Run: c.Down,
		Describe: func() runner.Description {
			return runner.Does("remove the cluster, within %v", limit.Time)().With(Scripts(r, c, "").Down...)
		},
	}
}

// tearDown also removes what a failed Up has left, with or without --down.
func tearDown(r *job.Run, c *cluster.Cluster) runner.Step {
	step := down(r, c)
	if step.If = c.ToRemove; !r.Job.Down {
		step.Describe = nil
	}
	return step
}

// remove takes a cluster away in the middle of a run, to make room for another. The names of its steps end in suffix.
func remove(r *job.Run, c *cluster.Cluster, suffix string) []runner.Stage {
	step := down(r, c)
	step.Run = func(ctx context.Context, t runner.Task) error {
		r.StopWatching(ctx, c)
		if err := c.Down(ctx, t); err != nil {
			return err
		}
		return c.Forget(ctx)
	}
	return renamed(suffix, append(cleanups(r, c), runner.Stage{step}))
}

func renamed(suffix string, stages []runner.Stage) []runner.Stage {
	for _, stage := range stages {
		for i := range stage {
			stage[i].Name += suffix
		}
	}
	return stages
}

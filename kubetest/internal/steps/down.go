package steps

import (
	"context"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func down(site *Site) runner.Runnable {
	limit := site.Timeouts.ForDown()
	limit.Unhurried, limit.Failure = true, events.Leaked
	return runner.Runnable{
		Name: "TearDown", Cluster: site.Cluster.Name(), Limit: limit, Run: site.Cluster.Down,
		Describe: func() runner.Description {
			return runner.Does("remove the cluster, within %v", limit.Time)().With(site.Scripts("").Down...)
		},
	}
}

// tearDown also removes what a failed Up has left, with or without --down.
func tearDown(site *Site) runner.Runnable {
	step := down(site)
	step.If = func(runner.Status) bool { return site.Cluster.ToRemove() }
	if site.Cluster.Policy.Fate != ledger.Remove {
		step.Describe = nil
	}
	return step
}

// remove takes a cluster away in the middle of a run, to make room for another. The names of its steps end in suffix.
func remove(site *Site, suffix string) []runner.Stage {
	step := down(site)
	step.Run = func(ctx context.Context, t runner.Task) error {
		site.End(ctx)
		if err := site.Cluster.Down(ctx, t); err != nil {
			return err
		}
		if err := deleteImages(ctx, t, site.Cluster); err != nil {
			return err
		}
		return site.Cluster.Forget(ctx)
	}
	return renamed(suffix, append(cleanups(site), runner.Stage{step}))
}

func renamed(suffix string, stages []runner.Stage) []runner.Stage {
	for _, stage := range stages {
		for i := range stage {
			stage[i].Name += suffix
		}
	}
	return stages
}

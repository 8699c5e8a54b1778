package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

// AddCleanup saves a command that runs before the cluster's Down, in place of one of its name. It is for scripts, which have no layer.
func AddCleanup(ctx context.Context, c *cluster.Handle, cleanup ledger.Cleanup) error {
	return c.Amend(ctx, func(record *ledger.Record) { record.Cleanups = append(without(record.Cleanups, cleanup), cleanup) })
}

func without(all []ledger.Cleanup, one ledger.Cleanup) []ledger.Cleanup {
	return slices.DeleteFunc(all, func(other ledger.Cleanup) bool { return other.Name == one.Name })
}

// cleanups returns a stage for each cleanup that the cluster has now, the last first.
func cleanups(site *Site) (stages []runner.Stage) {
	c := site.Cluster
	for _, cleanup := range slices.Backward(c.Record().Cleanups) {
		stages = append(stages, runner.Stage{savedCleanup(site, cleanup, c.Directory(), func(ctx context.Context) error {
			return c.Amend(ctx, func(record *ledger.Record) { record.Cleanups = without(record.Cleanups, cleanup) })
		})})
	}
	for _, layer := range slices.Backward(c.Layers()) {
		if layer.Cleanup != nil {
			drop := func(context.Context) error { return c.DropLayer(layer) }
			stages = append(stages, runner.Stage{savedCleanup(site, *layer.Cleanup, c.LayerPath(layer), drop)})
		}
	}
	return stages
}

// savedCleanup runs a cleanup that the ledger keeps at a path. It is dropped once it has started, even if it fails.
func savedCleanup(site *Site, cleanup ledger.Cleanup, path string, drop func(context.Context) error) runner.Runnable {
	step := cleanupStep(site, cleanup)
	step.Run = func(ctx context.Context, t runner.Task) error {
		err := runCleanup(ctx, t, site, cleanup)
		if errors.Is(err, proc.ErrNotStarted) && cleanup.Failure != "" {
			site.Cluster.Owe()
			return notStarted(err, path)
		}
		_ = drop(context.WithoutCancel(ctx)) // at worst it runs again
		return judgeCleanup(t, cleanup, err)
	}
	return step
}

func notStarted(err error, path string) error {
	if err == nil {
		return nil
	}
	const text = "%w\nit stays in the ledger: mend that, and try again. To give it up, delete %s"
	return events.Classify(events.Leaked, fmt.Errorf(text, err, path))
}

// finalCleanups are the cleanups of a cluster that nobody will use again.
func finalCleanups(site *Site) []runner.Stage {
	c := site.Cluster
	stages := append(cleanups(site), removeApplied(site))
	for _, stage := range stages {
		for i := range stage {
			stage[i].If = func(runner.Status) bool { return c.ToCleanUp() }
			if c.Policy.Fate == ledger.Keep {
				stage[i].Describe = nil
			}
		}
	}
	return stages
}

// lastCleanups are those of the run itself, which follow Down whatever became of the cluster.
func lastCleanups(sites []*Site, deferred []ledger.Cleanup) (stages []runner.Stage) {
	for _, cleanup := range slices.Backward(deferred) {
		stages = append(stages, each(sites, func(site *Site) runner.Runnable {
			step := cleanupStep(site, cleanup)
			step.If = func(runner.Status) bool { return site.Cluster.MayExist() }
			return step
		}))
	}
	return stages
}

func cleanupStep(site *Site, cleanup ledger.Cleanup) runner.Runnable {
	does := "run a command"
	if cleanup.Failure == "" {
		does += " that cannot fail the run"
	}
	return runner.Runnable{
		Name: cleanup.Name, Cluster: site.Cluster.Name(), Limit: site.Timeouts.ForDown(), Continue: true,
		Describe: func() runner.Description {
			return site.describeCommand(does, cleanup.Command, cleanup.Dir, cleanup.Env)
		},
		Run: func(ctx context.Context, t runner.Task) error {
			return judgeCleanup(t, cleanup, runCleanup(ctx, t, site, cleanup))
		},
	}
}

// judgeCleanup gives the error of a cleanup its class.
func judgeCleanup(t runner.Task, cleanup ledger.Cleanup, err error) error {
	if err != nil && cleanup.Failure == "" {
		t.Log.Warn(fmt.Sprintf("%s failed: %v", cleanup.Name, err))
		return fmt.Errorf("%w: %w", runner.ErrIgnoredFailure, err)
	}
	return events.Classify(cleanup.Failure, err)
}

func runCleanup(ctx context.Context, t runner.Task, site *Site, cleanup ledger.Cleanup) error {
	return site.execute(ctx, t, invocation{words: cleanup.Command, dir: cleanup.Dir, env: cleanup.Env, home: Home(cleanup.Home)}, "")
}

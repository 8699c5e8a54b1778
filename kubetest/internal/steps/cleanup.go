package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

func named(name string) func(ledger.Cleanup) bool {
	return func(cleanup ledger.Cleanup) bool { return cleanup.Name == name }
}

// AddCleanup saves a command that runs before the cluster's Down, in place of one of its name. One without a command only drops that.
func AddCleanup(ctx context.Context, c *cluster.Cluster, cleanup ledger.Cleanup) error {
	if len(cleanup.Command) == 0 && !slices.ContainsFunc(c.Record().Cleanups, named(cleanup.Name)) {
		return nil
	}
	return c.Amend(ctx, func(record *ledger.Record) {
		if record.Cleanups = slices.DeleteFunc(record.Cleanups, named(cleanup.Name)); len(cleanup.Command) > 0 {
			record.Cleanups = append(record.Cleanups, cleanup)
		}
	})
}

// cleanups returns a stage for each cleanup that the cluster has now, the last first. Each runs once, even if it fails.
func cleanups(r *job.Run, c *cluster.Cluster) (stages []runner.Stage) {
	for _, cleanup := range slices.Backward(c.Record().Cleanups) {
		step := cleanupStep(r, c, cleanup)
		run := step.Run
		step.Run = func(ctx context.Context, t runner.Task) error {
			defer func() { _ = AddCleanup(context.WithoutCancel(ctx), c, ledger.Cleanup{Name: cleanup.Name}) }() // at worst it runs again
			return run(ctx, t)
		}
		stages = append(stages, runner.Stage{step})
	}
	return stages
}

// finalCleanups are the cleanups of a cluster that nobody will use again.
func finalCleanups(r *job.Run, c *cluster.Cluster) []runner.Stage {
	stages := append(cleanups(r, c), when(c.Record().Applied && c.Ref().Options[cluster.KubeconfigOption] != "", removeApplied(r, c)))
	for _, stage := range stages {
		for i := range stage {
			if stage[i].If = c.ToCleanUp; c.Policy.Fate == ledger.Keep {
				stage[i].Describe = nil
			}
		}
	}
	return stages
}

// lastCleanups are those of the run itself, which follow Down whatever became of the cluster.
func lastCleanups(r *job.Run) (stages []runner.Stage) {
	for _, cleanup := range slices.Backward(r.Journal.Cleanups) {
		stages = append(stages, job.Each(r.Clusters, func(c *cluster.Cluster) runner.Step {
			step := cleanupStep(r, c, cleanup)
			step.If = c.MayExist
			return step
		}))
	}
	return stages
}

func cleanupStep(r *job.Run, c *cluster.Cluster, cleanup ledger.Cleanup) runner.Step {
	does := "run a command"
	if cleanup.Failure == "" {
		does += " that cannot fail the run"
	}
	return runner.Step{
		Name: cleanup.Name, Cluster: c.Name(), Limit: r.Job.Timeouts.ForDown(), Continue: true,
		Describe: func() runner.Description {
			return describeCommand(does, r, c, cleanup.Command, cleanup.Dir, cleanup.Env)
		},
		Run: func(ctx context.Context, t runner.Task) error {
			err := runCleanup(ctx, r, t, c, cleanup)
			if err != nil && cleanup.Failure == "" {
				t.Log.Warn(fmt.Sprintf("%s failed: %v", cleanup.Name, err))
				return fmt.Errorf("%w: %w", runner.ErrIgnoredFailure, err)
			}
			return events.Classify(cleanup.Failure, err)
		},
	}
}

func runCleanup(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster, cleanup ledger.Cleanup) error {
	access, err := reach(r, t, c, r.FindKubectl(ctx, t, c, false), cleanup.Env)
	if err != nil {
		return err
	}
	command := proc.Typed(cleanup.Command, cleanup.Dir, access.env)
	command.Output, command.Leftovers = t.Output, proc.KillAll
	return errors.Join(proc.Run(ctx, command), os.Remove(access.kubeconfig))
}

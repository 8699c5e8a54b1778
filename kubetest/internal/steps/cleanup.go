package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
func AddCleanup(ctx context.Context, c *cluster.Handle, cleanup ledger.Cleanup) error {
	if len(cleanup.Command) == 0 && !slices.ContainsFunc(c.Record().Cleanups, named(cleanup.Name)) {
		return nil
	}
	return c.Amend(ctx, func(record *ledger.Record) {
		if record.Cleanups = slices.DeleteFunc(record.Cleanups, named(cleanup.Name)); len(cleanup.Command) > 0 {
			record.Cleanups = append(record.Cleanups, cleanup)
		}
	})
}

// SaveCleanup records the command that undoes a step, which may be none. Call it before the step acts.
func (site *Site) SaveCleanup(ctx context.Context, s job.Step, command Command) error {
	dir, err := filepath.Abs(s.Dir)
	if err == nil {
		env := slices.Concat(site.Env, s.Env)
		err = AddCleanup(ctx, site.Cluster, ledger.Cleanup{Name: cleanupName(s), Command: command, Dir: dir, Env: env, Failure: events.TestFailure})
	}
	if err != nil {
		return fmt.Errorf("record the cleanup before the step acts: %w", err)
	}
	return nil
}

func cleanupName(s job.Step) string { return "cleanup of " + s.Name }

// cleanups returns a stage for each cleanup that the cluster has now, the last first. Each runs once, even if it fails.
func cleanups(site *Site) (stages []runner.Stage) {
	c := site.Cluster
	for _, cleanup := range slices.Backward(c.Record().Cleanups) {
		step := cleanupStep(site, cleanup)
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
			err := runCleanup(ctx, t, site, cleanup)
			if err != nil && cleanup.Failure == "" {
				t.Log.Warn(fmt.Sprintf("%s failed: %v", cleanup.Name, err))
				return fmt.Errorf("%w: %w", runner.ErrIgnoredFailure, err)
			}
			return events.Classify(cleanup.Failure, err)
		},
	}
}

func runCleanup(ctx context.Context, t runner.Task, site *Site, cleanup ledger.Cleanup) error {
	access, err := site.reach(t, site.FindKubectl(ctx, t, false), cleanup.Env)
	if err != nil {
		return err
	}
	command := proc.Typed(cleanup.Command, cleanup.Dir, access.env)
	command.Output, command.Leftovers = t.Output, proc.KillAll
	return errors.Join(proc.Run(ctx, command), os.Remove(access.kubeconfig))
}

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

// Run is a command that later steps depend on. What it leaves running lasts as long as the cluster.
type Run struct {
	Command Command `yaml:"run" help:"a command that later steps depend on"`
	Cleanup Command `yaml:"cleanup,omitempty" help:"a command that undoes it before Down, also after a crash"`
}

func (a *Run) Title() string { return "run " + a.Command.title() }
func (a *Run) IsTest() bool  { return false }

func (a *Run) Check(j job.Job, s job.Step) error {
	if a.Cleanup != nil && (len(a.Cleanup) == 0 || a.Cleanup[0] == "") {
		return errors.New("its cleanup is empty; give a command, or drop the key")
	}
	return a.Command.check(j, s)
}

func (a *Run) Stage(r *job.Run, s job.Step, clusters []*cluster.Cluster) runner.Stage {
	return job.Each(clusters, func(c *cluster.Cluster) runner.Step {
		cleanup := ledger.Cleanup{Name: "cleanup of " + s.Name, Command: a.Cleanup, Dir: s.Dir, Env: slices.Concat(r.Job.Env, s.Env), Failure: events.TestFailure}
		return once(r, s, c, runner.Step{
			Name: s.Name, Limit: s.Limit(),
			Describe: func() runner.Description {
				_ = AddCleanup(context.Background(), c, cleanup) // to the draft, from which teardown is described
				return describeCommand("run a command that later steps depend on", r, c, a.Command, s.Dir, s.Env)
			},
			Run: func(ctx context.Context, t runner.Task) error { return a.run(ctx, r, t, s, c, cleanup) },
		})
	})
}

func (a *Run) run(ctx context.Context, r *job.Run, t runner.Task, s job.Step, c *cluster.Cluster, cleanup ledger.Cleanup) (err error) {
	// On a kept cluster the step may have run before, and is undone first.
	if i := slices.IndexFunc(c.Record().Cleanups, named(cleanup.Name)); i >= 0 {
		if err := runCleanup(ctx, r, t, c, c.Record().Cleanups[i]); err != nil {
			t.Log.Warn(fmt.Sprintf("the cleanup of an earlier %s failed: %v", s.Name, err))
		}
	}
	if cleanup.Dir == "" {
		if cleanup.Dir, err = os.Getwd(); err != nil {
			return err
		}
	}
	if err := AddCleanup(ctx, c, cleanup); err != nil {
		return fmt.Errorf("record the cleanup before the step acts: %w", err)
	}
	access, err := reach(r, t, c, r.FindKubectl(ctx, t, c, false), s.Env)
	if err != nil {
		return err
	}
	ctx, stop := c.Watch(ctx, t)
	defer stop()
	command := proc.Typed(a.Command, s.Dir, access.env)
	command.Output, command.Leftovers, command.Owner = t.Output, proc.KeepOnSuccess, c.Ref().ID
	return usersFault(ctx, c, proc.Run(ctx, command))
}

// usersFault blames the user's code for a failure, unless the cluster has died under it.
func usersFault(ctx context.Context, c *cluster.Cluster, err error) error {
	if err == nil {
		return nil
	}
	if death, died := errors.AsType[cluster.Death](context.Cause(ctx)); died {
		return fmt.Errorf("%w: %v", events.Classify(events.Infrastructure, death), err) //nolint:errorlint // only the death's class counts
	}
	if _, dead := c.Probe(ctx); dead != nil && ctx.Err() == nil {
		return fmt.Errorf("the API server of cluster %s does not answer: %w\n%v", c.Name(), dead, err) //nolint:errorlint // likewise
	}
	return events.Classify(events.ClassOf(err, events.TestFailure), err)
}

package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

// RunCommand is a command that later steps depend on. What it leaves running lasts as long as the cluster.
type RunCommand struct {
	Command Command `yaml:"run" help:"a command that later steps depend on"`
	Cleanup Command `yaml:"cleanup,omitempty" help:"a command that undoes it before Down, also after a crash"`
}

func (a *RunCommand) Title() string { return "run " + a.Command.title() }
func (a *RunCommand) IsTest() bool  { return false }

func (a *RunCommand) Check(j job.Job, s job.Step) error {
	if a.Cleanup != nil && (len(a.Cleanup) == 0 || a.Cleanup[0] == "") {
		return errors.New("its cleanup is empty; give a command, or drop the key")
	}
	return a.Command.check(j, s)
}

func (a *RunCommand) On(site *Site, s job.Step) runner.Runnable {
	return runner.Runnable{
		Name: s.Name, Limit: s.Limit(),
		Describe: func() runner.Description {
			_ = site.SaveCleanup(context.Background(), s, a.Cleanup) // to the draft, from which teardown is described
			return site.describeCommand("run a command that later steps depend on", a.Command, s.Dir, s.Env)
		},
		Run: func(ctx context.Context, t runner.Task) error { return a.run(ctx, t, site, s) },
	}
}

func (a *RunCommand) run(ctx context.Context, t runner.Task, site *Site, s job.Step) error {
	c := site.Cluster
	// On a kept cluster the step may have run before, and is undone first.
	if i := slices.IndexFunc(c.Record().Cleanups, named(cleanupName(s))); i >= 0 {
		if err := runCleanup(ctx, t, site, c.Record().Cleanups[i]); err != nil {
			t.Log.Warn(fmt.Sprintf("the cleanup of an earlier %s failed: %v", s.Name, err))
		}
	}
	if err := site.SaveCleanup(ctx, s, a.Cleanup); err != nil {
		return err
	}
	access, err := site.reach(t, site.FindKubectl(ctx, t, false), s.Env)
	if err != nil {
		return err
	}
	ctx, stop := c.Watch(ctx, t)
	defer stop()
	command := proc.Typed(a.Command, s.Dir, access.env)
	command.Output, command.Leftovers, command.Owner = t.Output, proc.KeepOnSuccess, c.Ref().ID
	return usersFault(ctx, c, proc.Run(ctx, command))
}

package steps

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

// RunCommand is a command that later steps depend on. What it leaves running lasts until it is undone, or the cluster is removed.
type RunCommand struct {
	Command Command `yaml:"run" help:"a command that later steps depend on"`
	Cleanup Command `yaml:"cleanup,omitempty" help:"a command that undoes it before it is repeated, and before Down"`
	Inputs  Paths   `yaml:"inputs,omitempty" help:"the files and directories that it reads (default: the whole project)"`
	Home    Home    `yaml:"home,omitempty" help:"private: its HOME is new, and has the cluster in .kube/config"`
	Network Network `yaml:"network,omitempty" help:"cluster: it reaches pods, Services and their DNS names"`
}

// Paths is a list that differs from none when it is empty.
type Paths []string

// IsZero keeps an empty list in YAML.
func (p Paths) IsZero() bool { return p == nil }

func (a *RunCommand) Title() string { return "run " + a.Command.title() }
func (a *RunCommand) IsTest() bool  { return false }

func (a *RunCommand) Check(j job.Job, s job.Step) error {
	if a.Cleanup != nil && (len(a.Cleanup) == 0 || a.Cleanup[0] == "") {
		return errors.New("its cleanup is empty; give a command, or drop the key")
	}
	return cmp.Or(a.Home.check(), a.Network.check(j), a.Command.check(j, s))
}

func (a *RunCommand) On(site *Site, s job.Step) runner.Runnable {
	return runner.Runnable{
		Name: s.Name, Limit: s.Limit(),
		Describe: func() runner.Description {
			return site.describeCommand("run a command that later steps depend on", a.Command, s.Dir, s.Env)
		},
		Run: func(ctx context.Context, t runner.Task) error {
			noteMisspelled(t, a.Command)
			ctx, stop := site.Cluster.Watch(ctx, t)
			defer stop()
			wrapper, err := a.Network.wrapper(ctx, t, site, true)
			if err != nil {
				return err
			}
			call := invocation{words: a.Command, dir: s.Dir, env: s.Env, home: a.Home, wrapper: wrapper}
			return usersFault(ctx, site.Cluster, site.execute(ctx, t, call, processTag(site, s)))
		},
	}
}

// cleanup returns what any process needs in order to undo the step, or nil.
func (a *RunCommand) cleanup(site *Site, s job.Step) *ledger.Cleanup {
	if len(a.Cleanup) == 0 {
		return nil
	}
	dir, _ := filepath.Abs(s.Dir) // the run has a working directory
	return &ledger.Cleanup{
		Name: cluster.CleanupPrefix + s.Name, Command: a.Cleanup, Dir: dir,
		Env: slices.Concat(site.Env, s.Env), Home: string(a.Home), Failure: events.TestFailure,
	}
}

// processTag marks what a step leaves running on a cluster.
func processTag(site *Site, s job.Step) string {
	return fmt.Sprintf("%s/%.8x", site.Cluster.Ref().ID, sha256.Sum256([]byte(s.Name)))
}

// invocation is a command, with what its step says of where it runs.
type invocation struct {
	words Command
	dir   string
	env   []string
	home  Home
	// wrapper, if set, is put before the command.
	wrapper []string
}

// execute runs a command on the cluster. What it leaves running is kept under the tag or, without one, killed.
func (site *Site) execute(ctx context.Context, t runner.Task, call invocation, tag string) error {
	access, err := site.reach(t, site.FindKubectl(ctx, t, false), call.env)
	if err == nil {
		access, err = access.at(call.home)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", proc.ErrNotStarted, err)
	}
	command := access.command(call.words, call.dir).Through(call.wrapper)
	command.Output, command.Leftovers = t.Output, proc.KillAll
	if tag == "" {
		defer access.remove()
	} else {
		command.Leftovers, command.Owner, command.Part = proc.KeepOnSuccess, site.Cluster.Ref().ID, tag
	}
	if site.Cluster.Deployer.PerRun && site.Cluster.Record().Cluster.NoAPI {
		return runUnlessItNeedsCluster(ctx, t, command, access.kubeconfig, site.Cluster.Deployer.Name)
	}
	return proc.Run(ctx, command)
}

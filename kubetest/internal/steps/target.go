package steps

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// tools is what one kind of test needs beside a cluster. Every field is optional.
type tools struct {
	kubectl string
	env     []string
	node    func(context.Context, deployers.NodeTest) error
	restore func()
}

type equip func(context.Context, runner.Task, *cluster.Cluster) (tools, error)

// testStep runs the planned tests of one step on the clusters.
func testStep(r *job.Run, s job.Step, clusters []*cluster.Cluster, equip equip) runner.Step {
	return runner.Step{
		Name: s.Name, Limit: s.Limit(), Continue: true,
		If: func() bool { return r.Tests == nil || r.Tests.Has(s.Name) },
		Run: func(ctx context.Context, t runner.Task) error {
			if err := settlePlan(ctx, r, t, s); err != nil {
				return noneRan(err)
			}
			r.Tests.Announce(owned(r))
			all := &targets{run: r, task: t, step: s, equip: equip, open: map[string]openTarget{}}
			defer all.close()
			options := RunOptions(r, t)
			options.Parallel, options.Retries = r.Job.Tests.Parallel, r.Job.Tests.Retries
			for _, c := range clusters {
				target, err := all.add(ctx, c.Name(), c)
				if err != nil {
					return err
				}
				options.Targets = append(options.Targets, target)
			}
			if r.Job.Tests.Fresh {
				options.Fresh = all.refresh
			}
			defer awaitUpgrades(r)
			return noneRan(r.Tests.Run(ctx, s.Name, options))
		},
	}
}

// settlePlan makes the plan if there is none, and again if upstream's suite met a cluster of another version.
func settlePlan(ctx context.Context, r *job.Run, t runner.Task, s job.Step) error {
	if r.Tests == nil {
		return ListTests(ctx, r, t)
	}
	first := slices.IndexFunc(r.Job.Steps, func(s job.Step) bool { return r.Tests.Has(s.Name) })
	if !followsServer(r.Job) || r.Job.Steps[first].Name != s.Name {
		return nil
	}
	if changed, err := followServer(ctx, r, t); err != nil || !changed {
		return err
	}
	if err := ListTests(ctx, r, t); err != nil {
		return err
	}
	return r.Tests.Empty()
}

// RunOptions returns how a task's tests are repeated and recorded.
func RunOptions(r *job.Run, t runner.Task) tester.RunOptions {
	tests := r.Job.Tests
	return tester.RunOptions{Repeat: tests.Repeat, UntilItFails: tests.UntilItFails, Grace: r.Grace, Stdin: tests.Stdin, Dir: owned(r), Output: t.Output}
}

// targets are the clusters of one test step, by the names that the tester knows them by.
type targets struct {
	run   *job.Run
	task  runner.Task
	step  job.Step
	equip equip

	mu   sync.Mutex
	open map[string]openTarget
}

type openTarget struct {
	cluster *cluster.Cluster
	close   func()
}

func (all *targets) add(ctx context.Context, name string, c *cluster.Cluster) (tester.Target, error) {
	r, t := all.run, all.task
	have, err := all.equip(ctx, t, c)
	if err != nil {
		return tester.Target{}, err
	}
	access, err := reach(r, t, c, have.kubectl, slices.Concat(have.env, all.step.Env))
	if err != nil {
		return tester.Target{}, err
	}
	target, stop := Target(ctx, t, c)
	target.Name, target.Kubeconfig, target.Env, target.Kubectl, target.Node = name, access.kubeconfig, access.env, access.kubectl, have.node
	target.Control = c.Handler(t.Host, offeredUpgrade(ctx, r, t, all.step, c))

	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[name] = openTarget{c, sync.OnceFunc(func() {
		stop()
		_ = os.Remove(access.kubeconfig) // else it goes with the cluster
		if have.restore != nil {
			have.restore()
		}
	})}
	return target, nil
}

// refresh replaces a cluster that tests have used.
func (all *targets) refresh(ctx context.Context, used tester.Target) (tester.Target, error) {
	all.mu.Lock()
	old := all.open[used.Name]
	all.mu.Unlock()
	old.close()
	if err := replace(ctx, all.run, old.cluster, all.step); err != nil {
		return tester.Target{}, err
	}
	return all.add(ctx, used.Name, old.cluster)
}

func (all *targets) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, target := range all.open {
		target.close()
	}
}

// Target describes a cluster to a tester, but for its environment, and watches it until stop is called.
func Target(ctx context.Context, t runner.Task, c *cluster.Cluster) (_ tester.Target, stop func()) {
	dead := make(chan error, 1)
	target := tester.Target{Name: c.Name(), Kubeconfig: c.Ref().Kubeconfig(), NoAPI: c.Record().Cluster.NoAPI, Control: c.Handler(t.Host, nil), Dead: dead}
	if kubeconfig := target.Kubeconfig; !target.NoAPI {
		target.Probe = func(ctx context.Context) error {
			_, err := cluster.ServerVersion(ctx, kubeconfig)
			return err
		}
	}
	alive, stop := c.Watch(context.WithoutCancel(ctx), t)
	context.AfterFunc(alive, func() {
		if death, died := errors.AsType[cluster.Death](context.Cause(alive)); died {
			dead <- death.Why
		}
	})
	return target, stop
}

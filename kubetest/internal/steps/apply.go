package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Apply creates or updates objects, and waits until they are ready. On a kept cluster it runs again with every test.
type Apply struct {
	Path string `yaml:"apply" help:"a file, a directory, a kustomization or a URL to apply"`
}

func (a *Apply) Title() string { return "apply " + a.Path }
func (a *Apply) IsTest() bool  { return false }

func (a *Apply) Check(j job.Job, s job.Step) error {
	if a.Path == "" {
		return errors.New("it names nothing; give a file, a directory or a URL")
	}
	if mayBeMade(j, s) {
		return nil
	}
	return apply.Check(s.Dir, a.Path)
}

func (a *Apply) On(site *Site, s job.Step) runner.Runnable {
	// The limit is not the runner's, so that the step can say what it was waiting for.
	c, timeout := site.Cluster, cmp.Or(s.Timeout, site.readyTime())
	return runner.Runnable{
		Name: s.Name, Describe: runner.Does("apply %s, and wait up to %v until it is ready", a.Path, timeout),
		Run: func(ctx context.Context, t runner.Task) error {
			if c.Record().Cluster.NoAPI {
				return errors.New("the " + c.Deployer.Name + " deployer has no API server to apply to; use local or kind")
			}
			if err := c.Amend(ctx, func(record *ledger.Record) { record.Applied = true }); err != nil {
				return err
			}
			to := site.applier(t)
			to.Env, to.Dir = slices.Concat(to.Env, s.Env), s.Dir
			if apply.NeedsKubectl(s.Dir, a.Path) {
				to.Kubectl = site.FindKubectl(ctx, t, true)
			}
			ctx, stop := c.Watch(ctx, t)
			defer stop()
			return usersFault(ctx, c, to.Apply(ctx, a.Path, timeout))
		},
	}
}

// readyTime is how long objects may take to become ready.
func (site *Site) readyTime() time.Duration {
	return cmp.Or(site.Cluster.Deployer.ReadyTime, 5*time.Minute)
}

func (site *Site) applier(t runner.Task) apply.Cluster {
	ref := site.Cluster.Ref()
	return apply.Cluster{Kubeconfig: ref.Kubeconfig(), StateDir: ref.StateDir, Env: append(t.Env, site.Env...), Log: t.Log, Output: t.Output}
}

// removeApplied deletes what the run applied to a cluster that outlives it.
func removeApplied(site *Site) runner.Runnable {
	return runner.Runnable{
		Name: "RemoveApplied", Cluster: site.Cluster.Name(), Limit: site.Timeouts.ForDown(), Continue: true,
		Run: func(ctx context.Context, t runner.Task) error {
			return events.Classify(events.Leaked, site.applier(t).Remove(ctx))
		},
	}
}

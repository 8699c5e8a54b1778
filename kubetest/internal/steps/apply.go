package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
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

func (a *Apply) Stage(r *job.Run, s job.Step, clusters []*cluster.Cluster) runner.Stage {
	return job.Each(clusters, func(c *cluster.Cluster) runner.Step {
		// The limit is not the runner's, so that the step can say what it was waiting for.
		timeout := cmp.Or(s.Timeout, applyTimeout(c))
		return runner.Step{
			Name: s.Name, Describe: runner.Does("apply %s, and wait up to %v until it is ready", a.Path, timeout),
			Run: func(ctx context.Context, t runner.Task) error {
				if c.Record().Cluster.NoAPI {
					return errors.New("the " + c.Deployer.Name + " deployer has no API server to apply to; use local or kind")
				}
				if err := c.Amend(ctx, func(record *ledger.Record) { record.Applied = true }); err != nil {
					return err
				}
				to := applier(r, t, c)
				to.Env = slices.Concat(to.Env, s.Env)
				if to.Dir = s.Dir; apply.NeedsKubectl(s.Dir, a.Path) {
					to.Kubectl = r.FindKubectl(ctx, t, c, true)
				}
				ctx, stop := c.Watch(ctx, t)
				defer stop()
				return usersFault(ctx, c, to.Apply(ctx, a.Path, timeout))
			},
		}
	})
}

// applyTimeout is longer where images are pulled and real nodes start pods.
func applyTimeout(c *cluster.Cluster) time.Duration {
	if c.Deployer.Name == "local" {
		return 2 * time.Minute
	}
	return 5 * time.Minute
}

func applier(r *job.Run, t runner.Task, c *cluster.Cluster) apply.Cluster {
	return apply.Cluster{Kubeconfig: c.Ref().Kubeconfig(), StateDir: c.Ref().StateDir, Env: append(t.Env, r.Job.Env...), Log: t.Log, Output: t.Output}
}

// removeApplied deletes what the run applied to a cluster that outlives it.
func removeApplied(r *job.Run, c *cluster.Cluster) runner.Step {
	return runner.Step{
		Name: "RemoveApplied", Cluster: c.Name(), Limit: r.Job.Timeouts.ForDown(), Continue: true,
		Run: func(ctx context.Context, t runner.Task) error {
			return events.Classify(events.Leaked, applier(r, t, c).Remove(ctx))
		},
	}
}

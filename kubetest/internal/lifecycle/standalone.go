package lifecycle

import (
	"context"
	"fmt"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

// standalone calls do within a run that has no steps, no guardian and no directory.
func standalone(ctx context.Context, environment cluster.Environment, j job.Job, terminal runner.Terminal, do func(context.Context, *job.Run) error) error {
	journal, err := environment.Ledger.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = journal.End() }() // a sweep removes what this leaves
	journal.Sockets = socketDir(journal)
	if err := journal.Save(); err != nil {
		return err
	}
	return do(proc.WithScope(ctx, proc.Scope{Tag: journal.ID, Grace: job.TeardownGrace}), job.NewRun(environment, j, terminal, journal))
}

// List returns the tests that a job selects, with their owners. It needs no cluster.
func List(ctx context.Context, environment cluster.Environment, j job.Job, terminal runner.Terminal) (tests []events.Test, err error) {
	err = standalone(ctx, environment, j, terminal, func(ctx context.Context, r *job.Run) error {
		if err := steps.ListTests(ctx, r, r.Standalone("SelectSpecs")); err != nil {
			return err
		}
		r.Tests.Announce(noticesOnly{r})
		tests = steps.WithOwners(j.Tests.Owners, r.Tests.Tests()...)
		return r.Tests.Unlisted()
	})
	return tests, err
}

type noticesOnly struct{ next events.Sink }

func (n noticesOnly) Emit(e events.Event) {
	if e.Notice != "" {
		n.next.Emit(e)
	}
}

// Fetch returns the paths of a release's binaries, once they are in the cache.
func Fetch(ctx context.Context, environment cluster.Environment, extract release.Extract, names []string, terminal runner.Terminal) (map[string]string, error) {
	r := job.NewRun(environment, job.Job{Release: job.Release{Extract: extract}}, terminal, &ledger.Run{})
	t := r.Standalone("Fetch")
	r.Emit(events.Event{Step: &events.Step{Name: t.Name, Status: events.Running}}) // progress is shown under a step
	paths, err := r.Binaries(ctx, t, r.Build, names...)
	if err == nil {
		r.Emit(events.Event{Step: &events.Step{Name: t.Name, Status: events.Passed}})
	}
	return paths, err
}

// Resize sets the number of a kept cluster's nodes.
func Resize(ctx context.Context, environment cluster.Environment, name string, nodes int, terminal runner.Terminal) error {
	j := job.Job{Clusters: job.Clusters{Names: []string{name}, Origin: job.Kept}, Timeouts: job.Timeouts{}.Complete(0)}
	return standalone(ctx, environment, j, terminal, func(ctx context.Context, r *job.Run) error {
		c := r.Clusters[0]
		if err := c.Open(ctx, false); err != nil {
			return err
		}
		defer c.Close()
		resizer, able := cluster.As[deployers.Resizer](c, r.Standalone("Resize").Host)
		if _, stated := (control.Info{Features: c.Record().Cluster.Features}).Feature(control.Resize); !able || !stated {
			return events.Classify(events.Usage, fmt.Errorf("cluster %s (%s) cannot be resized; make a new one with --nodes", name, c.Deployer.Name))
		}
		ctx, cancel := context.WithTimeout(ctx, j.Timeouts.Up)
		defer cancel()
		if err := resizer.Resize(ctx, c.Ref(), nodes); err != nil {
			return err
		}
		return c.Amend(ctx, func(record *ledger.Record) { record.Spec.Nodes, record.Spec.NoNodes = nodes, false })
	})
}

// Kubectl returns the kubectl that steps on a recorded cluster get, or "" for the one on PATH.
func Kubectl(ctx context.Context, environment cluster.Environment, record ledger.Record, terminal runner.Terminal) (string, error) {
	request, err := environment.Like(record)
	if err != nil {
		return "", err
	}
	r := job.NewRun(environment, job.Job{}, terminal, &ledger.Run{})
	c := r.Cluster(record.Ref.Name, request, cluster.Policy{}, cluster.Resolved(record.Release))
	return r.FindKubectl(ctx, r.Standalone("Fetch"), c, false), nil
}

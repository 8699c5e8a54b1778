package lifecycle

import (
	"context"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

// inLedger calls do with a place in the ledger, by which a sweep finds what a killed command leaves.
func inLedger(ctx context.Context, home ledger.Ledger, do func(context.Context, *ledger.Journal) error) error {
	journal, err := home.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = journal.End() }() // a sweep removes what this leaves
	journal.Sockets = socketDir(journal)
	if err := journal.Save(); err != nil {
		return err
	}
	return do(proc.WithScope(ctx, proc.Scope{Tag: journal.ID, Grace: job.TeardownGrace}), journal)
}

// List returns the tests that a job selects, with their owners. It needs no cluster.
func List(ctx context.Context, e cluster.Environment, j job.Job, terminal runner.Terminal) (listed []events.Test, err error) {
	err = inLedger(ctx, e.Ledger, func(ctx context.Context, journal *ledger.Journal) error {
		tests := steps.NewTests(j, cluster.NewBuild(e.Fetcher, j.Release.Extract), e.Fetcher.CacheDir, journal.Sockets)
		listed, err = tests.List(ctx, runner.NewTask("SelectSpecs", e.PrivateEnv(), terminal))
		return err
	})
	return listed, err
}

// Fetch returns the paths of a release's binaries, once they are in the cache.
func Fetch(
	ctx context.Context, e cluster.Environment, extract release.Extract, names []string, terminal runner.Terminal,
) (map[string]string, error) {
	t := runner.NewTask("Fetch", e.PrivateEnv(), terminal)
	t.Recorder.Emit(events.Event{Step: &events.Step{Name: t.Name, Status: events.Running}}) // progress is shown under a step
	paths, err := cluster.NewBuild(e.Fetcher, extract).Binaries(ctx, t, names...)
	if err == nil {
		t.Recorder.Emit(events.Event{Step: &events.Step{Name: t.Name, Status: events.Passed}})
	}
	return paths, err
}

// Resize sets the number of a kept cluster's nodes.
func Resize(ctx context.Context, e cluster.Environment, name string, nodes int, terminal runner.Terminal) error {
	return inLedger(ctx, e.Ledger, func(ctx context.Context, journal *ledger.Journal) error {
		manager := cluster.Manager{Environment: e, Journal: journal, Redactor: terminal.Redactor}
		c := manager.Handle(name, cluster.Request{}, cluster.Policy{}, nil)
		if err := c.Open(ctx, false); err != nil {
			return err
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(ctx, job.Timeouts{}.Complete(0).Up)
		defer cancel()
		return c.Resize(ctx, runner.NewTask("Resize", e.PrivateEnv(), terminal), nodes)
	})
}

// Kubectl returns the kubectl that steps on a recorded cluster get, or "" for the one on PATH.
func Kubectl(ctx context.Context, e cluster.Environment, record ledger.Record, terminal runner.Terminal) (string, error) {
	deployer, err := e.DeployerOf(record)
	if err != nil {
		return "", err
	}
	known := len(deployer.BinaryNames(e.SilentHost(), record.Ref)) > 0
	return cluster.Resolved(e.Fetcher, record.Release).Kubectl(ctx, runner.NewTask("Fetch", e.PrivateEnv(), terminal), known), nil
}

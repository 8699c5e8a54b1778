package run

import (
	"context"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/signals/proc"
)

// List returns the specs that c selects, with their owners. It needs no cluster and writes no run directory.
func List(ctx context.Context, m Machine, c Config, terminal Terminal) ([]events.Test, error) {
	journal, err := m.Ledger.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = journal.End() }() // a sweep removes what this leaves
	e := newExecution(m, c, terminal, journal)
	journal.Sockets = e.socketDir()
	if err := journal.Save(); err != nil {
		return nil, err
	}
	if err := e.planSuite(proc.WithScope(ctx, e.scope(teardownGrace)), e.errand("SelectSpecs")); err != nil {
		return nil, err
	}
	for _, notice := range e.suite.plan.Notices {
		e.notice("%s", notice)
	}
	return withOwners(c.Owners, e.suite.plan.Specs...), nil
}

// Fetch returns the paths of a release's binaries, once they are in the cache.
func Fetch(ctx context.Context, m Machine, extract release.Extract, names []string, terminal Terminal) (map[string]string, error) {
	e := newExecution(m, Config{Release: Release{Extract: extract}}, terminal, nil)
	t := e.errand("Fetch")
	e.book.Emit(events.Event{Step: &events.Step{Name: t.Name, Status: events.Running}}) // progress is shown under a step
	want, err := e.spec(ctx, t, names)
	if err == nil {
		e.book.Emit(events.Event{Step: &events.Step{Name: t.Name, Status: events.Passed}})
	}
	return want.Binaries, err
}

// errand is a task outside a run.
func (e *execution) errand(name string) task {
	return task{Step: Step{Name: name}, host: e.host(events.Step{Name: name}, nowhere{})}
}

// Resize sets the number of a kept cluster's nodes.
func Resize(ctx context.Context, m Machine, name string, nodes int, terminal Terminal) error {
	journal, err := m.Ledger.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = journal.End() }() // a sweep removes what this leaves
	entry, err := journal.Share(ctx, name)
	if err != nil {
		return err
	}
	defer entry.Close()
	deployer, err := m.DeployerOf(entry.Record)
	if err != nil {
		return err
	}
	e := newExecution(m, Config{}, terminal, journal)
	resizer, able := deployer.New(e.errand("Resize").host).(deployers.Resizer)
	if _, stated := (control.Info{Features: entry.Cluster.Features}).Feature(control.Resize); !able || !stated {
		return events.Classify(events.Usage, fmt.Errorf("cluster %s (%s) cannot be resized; make a new one with --nodes", name, deployer.Name))
	}
	ctx, cancel := context.WithTimeout(ctx, Budgets{}.Complete(0).Up)
	defer cancel()
	return resizer.Resize(ctx, entry.Ref, nodes)
}

// Created returns when the cluster that c names was made, or zero if there is none.
func Created(ctx context.Context, m Machine, c Config) (time.Time, error) {
	name := c.Clusters.Names[0]
	if c.Clusters.Kept {
		record, err := m.Ledger.Read(name)
		return record.Created, err
	}
	dater, ok := c.Clusters.Deployer.New(m.SilentHost()).(deployers.Dater)
	if !ok {
		return time.Time{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Budgets.Up)
	defer cancel()
	return dater.Created(ctx, c.newRef(m, name, "", time.Now()))
}

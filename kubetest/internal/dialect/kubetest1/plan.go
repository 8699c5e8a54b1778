package kubetest1

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

// Extension gives a run in a tree the old kubetest's order, step names and layout of logs.
type Extension struct {
	Tree *Tree
	// SkipDump leaves out the log dump, unless Up failed.
	SkipDump bool
}

// Replaces reports whether a job means the very machines of a recorded cluster, which "TearDown Previous" then removes.
func Replaces(clusters job.Clusters, record ledger.Record) bool {
	name := clusters.Deployer.Name
	return scripted(name) && record.Ref.Deployment == name && record.Ref.Lease == nil && samePlace(record.Ref.Options, clusters.Options)
}

var _ steps.Extension = Extension{}

func (Extension) Dialect() string { return "kubetest" }

func (e Extension) ExtendWork(p *steps.Planner, w *steps.Work) {
	if e.Tree.Dir == "" {
		return
	}
	for _, site := range p.Sites {
		site.Kubectl = e.Tree.kubectl
	}
	w.Build, w.Fetch = append(w.Build, w.Fetch, runner.Stage{e.Tree.enter(p)}), nil
	for _, stage := range w.Build {
		for i := range stage {
			if name := stage[i].Name; name == steps.BuildName || name == steps.ExtractName {
				e.Tree.unpackAfter(p.Build, &stage[i])
			}
		}
	}
	if !p.Job.Clusters.Creates() {
		return
	}
	site, c := p.Sites[0], p.Clusters[0]
	previous := runner.Runnable{
		Name: "TearDown Previous", Cluster: c.Name(), Limit: p.Job.Timeouts.ForUp(),
		Describe: func() runner.Description {
			return runner.Description{Does: "remove an earlier cluster of this name"}.With(site.Scripts("").Down...)
		},
		Run: func(ctx context.Context, t runner.Task) error { return c.Deployer.New(t.Host).Down(ctx, c.Ref()) },
	}
	prepare := p.Prepare(site)
	w.Prepare = []runner.Stage{{prepare}, {previous}}
	if record, err := p.Environment.Ledger.Read(c.Name()); err == nil && Replaces(p.Job.Clusters, record) { // Prepare needs its name
		previous.Run = func(ctx context.Context, t runner.Task) error { return e.removeRecorded(ctx, t, p.Journal, c) }
		w.Prepare = []runner.Stage{{previous}, {prepare}}
	}
}

// removeRecorded removes the cluster's namesake as its record says, and keeps that record until it is gone.
func (e Extension) removeRecorded(ctx context.Context, t runner.Task, journal *ledger.Journal, c *cluster.Handle) error {
	previous, err := journal.Open(ctx, c.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer previous.Close()
	ref := previous.Ref
	ref.Options = cluster.WithOption(ref.Options, TreeOption, e.Tree.Dir) // its own may be gone
	if err := c.Deployer.New(t.Host).Down(ctx, ref); err != nil {
		return err
	}
	if err := proc.Reap(ctx, ref.ID); err != nil {
		return err
	}
	return previous.Delete()
}

func (e Extension) ExtendTeardown(p *steps.Planner, t *steps.Teardown) {
	if e.Tree.Dir != "" {
		t.Dump = nil
		for _, site := range p.Sites {
			c, dump := site.Cluster, steps.Dump(site, site.Dir)
			if p.Job.Clusters.Creates() && c.Recorded() && !c.Usable() {
				dump.Name += " (--up failed)"
			}
			t.Dump = append(t.Dump, runner.Stage{dump})
		}
		t.Last = append(t.Last, runner.Stage{timeoutRow()})
	}
	if e.SkipDump && !slices.ContainsFunc(p.Clusters, func(c *cluster.Handle) bool { return c.Record().Phase == ledger.Creating }) {
		t.Dump = nil
	}
	if e.Tree.Dir != "" { // kubemark is taken down first
		t.Dump, t.CleanUp = nil, append(t.CleanUp, t.Dump...)
	}
}

// timeoutRow is how dashboards tell a slow job from a broken one.
func timeoutRow() runner.Runnable {
	return runner.Runnable{
		Name: "Timeout", Describe: runner.Does("fail if the run was out of time"),
		Run: func(_ context.Context, t runner.Task) error {
			if slices.ContainsFunc(t.Recorder.Result().Problems, func(p events.Problem) bool { return p.Class == events.TimedOut }) {
				return events.Classify(events.TimedOut, errors.New("kubetest --timeout triggered"))
			}
			return nil
		},
	}
}

// preTestDump collects logs into a directory ahead of the tests.
type preTestDump struct{ Dir string }

func (preTestDump) Title() string { return "pre-test DumpClusterLogs" }
func (preTestDump) IsTest() bool  { return false }

func (a preTestDump) Runnable(site *steps.Site, _ *steps.Tests) runner.Runnable {
	dump := steps.Dump(site, a.Dir)
	dump.Name = a.Title()
	return dump
}

package legacy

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
	return Scripted(name) && record.Ref.Deployment == name && record.Ref.Lease == nil && samePlace(record.Ref.Options, clusters.Options)
}

func (e Extension) ExtendWork(r *job.Run, w *job.Work) {
	if e.Tree.Dir == "" {
		return
	}
	r.Kubectl = e.Tree.kubectl
	w.Build, w.Fetch = append(w.Build, w.Fetch, runner.Stage{e.Tree.enter(r)}), nil
	for _, stage := range w.Build {
		for i := range stage {
			if name := stage[i].Name; name == steps.BuildName || name == steps.ExtractName {
				e.Tree.unpackAfter(r, &stage[i])
			}
		}
	}
	if !r.Job.Clusters.Creates() {
		return
	}
	c := r.Clusters[0]
	previous := runner.Step{
		Name: "TearDown Previous", Cluster: c.Name(), Limit: r.Job.Timeouts.ForUp(),
		Describe: func() runner.Description {
			return runner.Description{Does: "remove an earlier cluster of this name"}.With(steps.Scripts(r, c, "").Down...)
		},
		Run: func(ctx context.Context, t runner.Task) error { return c.Deployer.New(t.Host).Down(ctx, c.Ref()) },
	}
	prepare := steps.Prepare(r, c)
	prepare.Cluster = c.Name()
	w.Prepare = []runner.Stage{{prepare}, {previous}}
	if record, err := r.Environment.Ledger.Read(c.Name()); err == nil && Replaces(r.Job.Clusters, record) { // Prepare needs its name
		previous.Run = func(ctx context.Context, t runner.Task) error { return e.removeRecorded(ctx, r, t, c) }
		w.Prepare = []runner.Stage{{previous}, {prepare}}
	}
}

// removeRecorded removes the cluster's namesake as its record says, and keeps that record until it is gone.
func (e Extension) removeRecorded(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster) error {
	previous, err := r.Journal.Open(ctx, c.Name())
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

func (e Extension) ExtendTeardown(r *job.Run, t *job.Teardown) {
	if e.Tree.Dir != "" {
		t.Dump = nil
		for _, c := range r.Clusters {
			dump := steps.Dump(r, c, r.Dir())
			if r.Job.Clusters.Creates() && c.Recorded() && !c.Usable() {
				dump.Name += " (--up failed)"
			}
			t.Dump = append(t.Dump, runner.Stage{dump})
		}
		t.Last = append(t.Last, runner.Stage{timeoutRow(r)})
	}
	if e.SkipDump && !slices.ContainsFunc(r.Clusters, func(c *cluster.Cluster) bool { return c.Record().Phase == ledger.Creating }) {
		t.Dump = nil
	}
	if e.Tree.Dir != "" { // kubemark is taken down first
		t.Dump, t.CleanUp = nil, append(t.CleanUp, t.Dump...)
	}
}

// timeoutRow is how dashboards tell a slow job from a broken one.
func timeoutRow(r *job.Run) runner.Step {
	return runner.Step{Name: "Timeout", Describe: runner.Does("fail if the run was out of time"), Run: func(context.Context, runner.Task) error {
		if slices.ContainsFunc(r.Result().Problems, func(p events.Problem) bool { return p.Class == events.TimedOut }) {
			return events.Classify(events.TimedOut, errors.New("kubetest --timeout triggered"))
		}
		return nil
	}}
}

// preTestDump collects logs into a directory ahead of the tests.
type preTestDump struct{ Dir string }

func (preTestDump) Title() string { return "pre-test DumpClusterLogs" }
func (preTestDump) IsTest() bool  { return false }

func (a preTestDump) Stage(r *job.Run, s job.Step, clusters []*cluster.Cluster) runner.Stage {
	return job.Each(clusters, func(c *cluster.Cluster) runner.Step {
		dump := steps.Dump(r, c, a.Dir)
		dump.Name = s.Name
		return dump
	})
}

package job

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/signals/proc"
)

// Run is a Job that is being carried out: what its steps share.
type Run struct {
	*cluster.Manager
	Job      Job
	Build    *cluster.Build
	Clusters []*cluster.Cluster
	// Guardian is nil until it is posted.
	Guardian *proc.Daemon

	// Tests is nil until they are listed.
	Tests *tester.Plan
	// Images are the job's, once they are built.
	Images []deployers.Image
	// Kubectl, if set, replaces the search for the run's kubectl.
	Kubectl func() string

	mu      sync.Mutex
	atEnds  []func(context.Context)
	watches map[*cluster.Cluster]func(context.Context)
}

// NewRun returns a run of the job that has done nothing.
func NewRun(environment cluster.Environment, j Job, terminal runner.Terminal, journal *ledger.Run) *Run {
	options := runner.Options{
		Tag: journal.ID, Env: environment.PrivateEnv(), NameClusters: len(j.Clusters.Names) > 1,
		Timeout: j.Timeouts.Timeout, TimeoutSource: j.Timeouts.TimeoutSource, Grace: j.Timeouts.Grace,
		Promise: "a half-built cluster is removed",
	}
	if j.Down {
		options.Promise = "the cluster is removed"
	}
	journal.Cleanups = slices.Concat(journal.Cleanups, j.Deferred)
	manager := &cluster.Manager{Runner: runner.New(options, terminal), Environment: environment, Journal: journal}
	r := &Run{Manager: manager, Job: j, Build: cluster.NewBuild(j.Release.Extract), watches: map[*cluster.Cluster]func(context.Context){}}
	request := j.Clusters.Request
	request.AllowSkew, request.Variant = request.AllowSkew || !j.Release.Chosen, j.Variant
	for _, name := range j.Clusters.Names {
		r.Clusters = append(r.Clusters, r.Cluster(name, request, j.Policy(), r.Build))
	}
	return r
}

// AfterWork has do called when the work is over, ahead of teardown.
func (r *Run) AfterWork(do func(context.Context)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.atEnds = append(r.atEnds, do)
}

// Watching notes how to stop what follows a cluster's events.
func (r *Run) Watching(c *cluster.Cluster, stop func(context.Context)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches[c] = stop
}

// StopWatching makes the call that Watching noted, if there is one.
func (r *Run) StopWatching(ctx context.Context, c *cluster.Cluster) {
	r.mu.Lock()
	stop := r.watches[c]
	delete(r.watches, c)
	r.mu.Unlock()
	if stop != nil {
		stop(ctx)
	}
}

// EndWork stops watching the clusters, and makes the calls of AfterWork in order.
func (r *Run) EndWork(ctx context.Context) {
	for _, c := range r.Clusters {
		r.StopWatching(ctx, c)
	}
	r.mu.Lock()
	calls := r.atEnds
	r.atEnds = nil
	r.mu.Unlock()
	for _, call := range calls {
		call(ctx)
	}
}

// Dir is the run directory or, before it is claimed, the one that was asked for.
func (r *Run) Dir() string {
	if path := r.Path(); path != "" {
		return path
	}
	return r.Job.Dump
}

// Variables returns what a command on the cluster gets beside the user's environment.
// Those that lead to the cluster come last, so that nothing can lead it elsewhere.
func (r *Run) Variables(c *cluster.Cluster, kubeconfig string, own []string) []string {
	return slices.Concat(r.Job.Env, own, []string{"ARTIFACTS=" + r.Dir()}, cluster.Variables(c.Ref(), kubeconfig), c.Record().Cluster.Env, c.Exported)
}

// FindKubectl returns the kubectl of the cluster's build, whose directory is fit for PATH, or "" if the run
// has none. Only a run that picks its Kubernetes binaries knows which one is right, unless one is needed.
func (r *Run) FindKubectl(ctx context.Context, t runner.Task, c *cluster.Cluster, needed bool) string {
	if r.Kubectl != nil {
		return r.Kubectl()
	}
	build, err := r.Resolve(ctx, t, c.Build)
	if err == nil && !build.Chosen && !needed && len(c.BinaryNames()) == 0 {
		return ""
	}
	var paths map[string]string
	if err == nil {
		paths, err = r.Binaries(ctx, t, c.Build, "kubectl")
	}
	dir := ""
	if err == nil {
		dir, err = r.Environment.FetcherFor(t).PathDir(paths["kubectl"])
	}
	if err != nil {
		t.Log.Warn(fmt.Sprintf("steps get the kubectl on your PATH, if any, since the run has none: %v", err))
		return ""
	}
	return filepath.Join(dir, "kubectl")
}

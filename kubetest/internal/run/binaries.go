package run

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// binaries is the one Kubernetes build of a run, resolved when first needed.
type binaries struct {
	mu      sync.Mutex
	release *release.Release
}

func (b *binaries) set(r release.Release) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release = &r
}

// fetcher returns a Fetcher that reports to the task.
func (e *execution) fetcher(t task) release.Fetcher {
	f, step := e.machine.Fetcher, e.stepEvent(t.Step, events.Running)
	f.Env, f.Log, f.Output = t.host.Env, t.host.Log, t.host.Output
	f.Progress = func(name string, done, total int64) {
		e.book.Emit(events.Event{Progress: &events.Progress{Step: step.Name, Cluster: step.Cluster, Text: name, Done: done, Total: total}})
	}
	return f
}

// resolve returns the run's build. A marker is read once, since it moves.
func (e *execution) resolve(ctx context.Context, t task) (release.Release, error) {
	e.binaries.mu.Lock()
	defer e.binaries.mu.Unlock()
	if e.binaries.release == nil {
		r, err := e.fetcher(t).Resolve(ctx, e.Release.Extract)
		if err != nil {
			return r, err
		}
		e.binaries.release = &r
	}
	return *e.binaries.release, nil
}

func (e *execution) recordVersion(r release.Release) {
	if r.Version != "" {
		e.metadata("job-version", r.Version)
		e.metadata("revision", r.Version)
	}
	if r.Marker != "" {
		e.metadata("version-marker", r.Marker)
	}
}

func (e *execution) build(ctx context.Context, t task) error {
	r, err := e.fetcher(t).Build(ctx, e.Release.Build)
	if err != nil {
		return err
	}
	e.binaries.set(r)
	e.recordVersion(r)
	return e.unpack(ctx, t, r)
}

// extract resolves the version and fetches what Up will need, which is not Up's time to spend.
func (e *execution) extract(ctx context.Context, t task) error {
	if err := e.load(ctx, t); err != nil {
		return err
	}
	r, err := e.resolve(ctx, t)
	if err != nil {
		return err
	}
	e.recordVersion(r)
	if err = e.unpack(ctx, t, r); err == nil && e.Up {
		ref := deployers.Ref{Options: e.Clusters.Options.WithDefaults(e.Clusters.Deployer.Options)}
		_, err = e.spec(ctx, t, binariesOf(e.Clusters.Deployer.New(t.host), ref))
	}
	return err
}

// spec returns what a deployer or an add-on is asked to make, with the named binaries at hand.
func (e *execution) spec(ctx context.Context, t task, names []string) (deployers.Spec, error) {
	r, err := e.resolve(ctx, t)
	want := deployers.Spec{
		Nodes: e.Clusters.Nodes, Version: r.Version, VersionChosen: r.Chosen, ReleaseURL: r.URL,
		SourceTree: r.SourceTree, CacheDir: e.machine.Fetcher.CacheDir,
	}
	if err == nil && len(names) > 0 {
		want.Binaries, err = e.fetcher(t).Binaries(ctx, r, names...)
	}
	return want, err
}

func binariesOf(deployerOrInstaller any, ref deployers.Ref) []string {
	if user, ok := deployerOrInstaller.(deployers.BinaryUser); ok {
		return user.Binaries(ref)
	}
	return nil
}

// kubectl returns the run's kubectl, whose directory is fit for PATH, or "" if the run has none.
// Only a run that picks its Kubernetes binaries knows which one is right.
func (e *execution) kubectl(ctx context.Context, t task) string {
	if e.Tree.Dir != "" {
		return e.Tree.kubectl()
	}
	upstream := e.Suite != nil && e.Suite.Source.Kubernetes
	r, err := e.resolve(ctx, t)
	if err == nil && !r.Chosen && !upstream && !implements[deployers.BinaryUser](e.Clusters.Deployer) {
		return ""
	}
	var paths map[string]string
	if err == nil {
		paths, err = e.fetcher(t).Binaries(ctx, r, "kubectl")
	}
	dir := ""
	if err == nil {
		dir, err = e.fetcher(t).PathDir(paths["kubectl"])
	}
	if err != nil {
		t.host.Log.Warn(fmt.Sprintf("tests get the kubectl on your PATH, if any, since the run has none: %v", err))
		return ""
	}
	return filepath.Join(dir, "kubectl")
}

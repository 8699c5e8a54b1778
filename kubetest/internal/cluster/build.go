package cluster

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Build is one build of Kubernetes, resolved when it is first needed. A marker is read once, since it moves.
type Build struct {
	extract release.Extract

	mu      sync.Mutex
	release *release.Release
}

// NewBuild returns the build that extract names.
func NewBuild(extract release.Extract) *Build { return &Build{extract: extract} }

// Resolved returns a build that is known already.
func Resolved(r release.Release) *Build { return &Build{release: &r} }

// Set replaces the build, for all that share it.
func (b *Build) Set(r release.Release) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release = &r
}

// FetcherFor returns a Fetcher that reports to the task.
func (e Environment) FetcherFor(t runner.Task) release.Fetcher {
	f := e.Fetcher
	f.Env, f.Log, f.Output, f.Progress = t.Env, t.Log, t.Output, t.Progress
	return f
}

// Resolve returns the build's release.
func (m *Manager) Resolve(ctx context.Context, t runner.Task, b *Build) (release.Release, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.release == nil {
		r, err := m.Environment.FetcherFor(t).Resolve(ctx, b.extract)
		if err != nil {
			return r, err
		}
		b.release = &r
	}
	return *b.release, nil
}

// Binaries returns the paths of the build's named programs, once they are in the cache.
func (m *Manager) Binaries(ctx context.Context, t runner.Task, b *Build, names ...string) (map[string]string, error) {
	r, err := m.Resolve(ctx, t, b)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	return m.Environment.FetcherFor(t).Binaries(ctx, r, names...)
}

// BinaryNames lists the programs that the cluster's deployer needs.
func (c *Cluster) BinaryNames() []string {
	if user, ok := As[deployers.BinaryUser](c, c.manager.Environment.SilentHost()); ok {
		return user.Binaries(c.Ref())
	}
	return nil
}

// spec returns what a deployer or an add-on is asked to make of a build, with the named programs at hand.
func (c *Cluster) spec(ctx context.Context, t runner.Task, b *Build, names []string) (deployers.Spec, error) {
	r, err := c.manager.Resolve(ctx, t, b)
	want := c.Spec
	want.Version, want.VersionChosen, want.ReleaseURL, want.SourceTree = r.Version, r.Chosen, r.URL, r.SourceTree
	want.CacheDir = c.manager.Environment.Fetcher.CacheDir
	if err == nil {
		want.Binaries, err = c.manager.Binaries(ctx, t, b, names...)
	}
	return want, err
}

// OfficialVersion strips a vendor's suffix, as in v1.34.3-gke.100 or v1.34.3+k3s1. It keeps alphas, betas and candidates.
func OfficialVersion(version string) string {
	pre := semver.Prerelease(version)
	for _, stage := range []string{"-alpha.", "-beta.", "-rc."} {
		if strings.HasPrefix(pre, stage) {
			return version
		}
	}
	return strings.TrimSuffix(semver.Canonical(version), pre)
}

// Differ reports whether two versions are known to be of different builds.
func Differ(a, b string) bool {
	a, b = OfficialVersion(a), OfficialVersion(b)
	return a != "" && b != "" && semver.Compare(a, b) != 0
}

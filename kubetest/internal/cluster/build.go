package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Build is one build of Kubernetes, resolved when it is first needed. A marker is read once, since it moves.
type Build struct {
	fetcher release.Fetcher
	extract release.Extract

	mu      sync.Mutex
	release *release.Release
}

// NewBuild returns the build that extract names.
func NewBuild(fetcher release.Fetcher, extract release.Extract) *Build {
	return &Build{fetcher: fetcher, extract: extract}
}

// Resolved returns a build that is known already.
func Resolved(fetcher release.Fetcher, r release.Release) *Build {
	return &Build{fetcher: fetcher, release: &r}
}

// Set replaces the build, for all that share it.
func (b *Build) Set(r release.Release) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release = &r
}

// Fetcher returns the build's, made to report to the task.
func (b *Build) Fetcher(t runner.Task) release.Fetcher {
	f := b.fetcher
	f.Env, f.Log, f.Output, f.Progress = t.Env, t.Log, t.Output, t.Progress
	return f
}

// Resolve returns the build's release.
func (b *Build) Resolve(ctx context.Context, t runner.Task) (release.Release, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.release == nil {
		r, err := b.Fetcher(t).Resolve(ctx, b.extract)
		if err != nil {
			return r, err
		}
		b.release = &r
	}
	return *b.release, nil
}

// Binaries returns the paths of the build's named programs, once they are in the cache.
func (b *Build) Binaries(ctx context.Context, t runner.Task, names ...string) (map[string]string, error) {
	r, err := b.Resolve(ctx, t)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	return b.Fetcher(t).Binaries(ctx, r, names...)
}

// Kubectl returns the build's kubectl, whose directory is fit for PATH, or "" for the user's own.
// A build that nobody chose says nothing about the cluster, so its kubectl is fetched only if one is needed.
func (b *Build) Kubectl(ctx context.Context, t runner.Task, needed bool) string {
	r, err := b.Resolve(ctx, t)
	if err == nil && !r.Chosen && !needed {
		return ""
	}
	var paths map[string]string
	if err == nil {
		paths, err = b.Binaries(ctx, t, "kubectl")
	}
	dir := ""
	if err == nil {
		dir, err = b.Fetcher(t).PathDir(paths["kubectl"])
	}
	if err != nil {
		t.Log.Warn(fmt.Sprintf("steps get the kubectl on your PATH, if any, since the run has none: %v", err))
		return ""
	}
	return filepath.Join(dir, "kubectl")
}

// BinaryNames lists the programs that the deployer needs for a cluster.
func (d Deployer) BinaryNames(host deployers.Host, ref deployers.Ref) []string {
	if user, ok := deployers.As[deployers.BinaryUser](d.New(host), ref); ok {
		return user.Binaries(ref)
	}
	return nil
}

// BinaryNames lists the programs that the cluster's deployer needs.
func (c *Handle) BinaryNames() []string {
	return c.Deployer.BinaryNames(c.manager.Environment.SilentHost(), c.Ref())
}

// spec returns what a deployer or an add-on is asked to make of a build, with the named programs at hand.
func (c *Handle) spec(ctx context.Context, t runner.Task, b *Build, names []string) (deployers.Spec, error) {
	r, err := b.Resolve(ctx, t)
	want := c.Spec
	want.Version, want.VersionChosen, want.ReleaseURL, want.SourceTree = r.Version, r.Chosen, r.URL, r.SourceTree
	want.CacheDir = c.manager.Environment.Fetcher.CacheDir
	if err == nil {
		want.Binaries, err = b.Binaries(ctx, t, names...)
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

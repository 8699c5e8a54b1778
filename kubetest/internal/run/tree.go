package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/signals/proc"
)

// The options by which a deployer learns what the run has unpacked or loaded for it.
const (
	TreeOption       = "tree"
	KubeconfigOption = "kubeconfig"
)

// Tree is the Kubernetes tree that a run's scripts work in. The zero value is none.
type Tree struct {
	// Dir is the tree, or where a release will be unpacked. A local build stays where it is.
	Dir    string
	Source bool // unpack the source too
	// Skew, if set, is a second release to unpack, into SkewDir.
	Skew    *release.Extract
	SkewDir string
}

// unpack lays the run's build out as the scripts expect it. No other step runs beside it.
func (e *execution) unpack(ctx context.Context, t task, r release.Release) (err error) {
	if e.Tree.Dir == "" {
		return nil
	}
	f := e.fetcher(t)
	if e.Tree.Skew != nil {
		skew, err := f.Resolve(ctx, *e.Tree.Skew)
		if err != nil {
			return err
		}
		if e.Tree.SkewDir, err = f.Tree(ctx, skew, e.Tree.SkewDir, e.Tree.Source); err != nil {
			return err
		}
		e.metadata("skew-version", skew.Version)
	}
	e.Tree.Dir, err = f.Tree(ctx, r, e.Tree.Dir, e.Tree.Source)
	return err
}

// enterTree hands the tree and its version to the deployer and the scripts.
func (e *execution) enterTree(ctx context.Context, t task) error {
	if _, err := os.Stat(e.Tree.Dir); err != nil {
		return fmt.Errorf("the Kubernetes tree is gone: %w", err)
	}
	e.Clusters.Options = withOption(e.Clusters.Options, TreeOption, e.Tree.Dir)
	if !e.Release.Chosen && !e.Clusters.Kept {
		e.binaries.set(release.Release{Version: treeVersion(ctx, t, e.Tree.Dir)})
	}
	r, err := e.resolve(ctx, t)
	if r.Chosen {
		e.machine.Env = slices.Concat(e.machine.Env, r.Env())
	}
	r.Version = cmp.Or(r.Version, "unknown")
	e.recordVersion(r)
	return err
}

// treeVersion asks a release's version file, else a checkout's own script. It may be "".
func treeVersion(ctx context.Context, t task, dir string) string {
	if data, err := os.ReadFile(filepath.Join(dir, "version")); err == nil {
		return strings.TrimSpace(string(data))
	}
	const library = "hack/lib/version.sh"
	if _, err := os.Stat(filepath.Join(dir, library)); err != nil {
		return ""
	}
	version, err := proc.Text(ctx, proc.Command{
		Path: "bash", Args: []string{"-c", `KUBE_ROOT=$PWD; source ` + library + `; kube::version::get_version_vars; echo "$KUBE_GIT_VERSION"`},
		Dir: dir, Env: t.host.Env, Output: t.host.Output,
	})
	if err != nil {
		t.host.Log.Warn(fmt.Sprintf("the version of %s is unknown: %v", dir, err))
		return ""
	}
	return version
}

// kubectl returns the kubectl that came with an unpacked release, or "".
func (t Tree) kubectl() string {
	path := filepath.Join(t.Dir, "platforms", runtime.GOOS, runtime.GOARCH, "kubectl")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

package kubetest1

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

// TreeOption is how a deployer learns where the run's tree is.
const TreeOption = "tree"

// Tree is the Kubernetes tree that a run's scripts work in. The zero value is none.
type Tree struct {
	// Dir is the tree, or where a release will be unpacked. A local build stays where it is.
	Dir    string
	Source bool // unpack the source too
	// Skew, if set, is a second release to unpack, into SkewDir.
	Skew    *release.Extract
	SkewDir string
}

// unpackAfter makes a step that gets Kubernetes also lay it out as the scripts expect it.
func (tree *Tree) unpackAfter(build *cluster.Build, step *runner.Runnable) {
	describe, get := step.Describe, step.Run
	if step.Name == steps.ExtractName {
		step.Describe = func() runner.Description {
			d := describe()
			d.Does += "; unless it is a tree already, unpack it into " + tree.Dir
			if tree.Skew != nil {
				d.Does += ", and " + tree.Skew.String() + " into " + tree.SkewDir
			}
			return d
		}
	}
	step.Run = func(ctx context.Context, t runner.Task) error {
		if err := get(ctx, t); err != nil {
			return err
		}
		return tree.unpack(ctx, t, build)
	}
}

func (tree *Tree) unpack(ctx context.Context, t runner.Task, build *cluster.Build) error {
	f := build.Fetcher(t)
	resolved, err := build.Resolve(ctx, t)
	if err != nil {
		return err
	}
	if tree.Skew != nil {
		skew, err := f.Resolve(ctx, *tree.Skew)
		if err != nil {
			return err
		}
		if tree.SkewDir, err = f.Tree(ctx, skew, tree.SkewDir, tree.Source); err != nil {
			return err
		}
		t.Metadata("skew-version", skew.Version)
	}
	tree.Dir, err = f.Tree(ctx, resolved, tree.Dir, tree.Source)
	return err
}

// enter is the step that hands the tree and its version to the deployer and the scripts.
func (tree *Tree) enter(p *steps.Planner) runner.Runnable {
	setOption := func() {
		for _, c := range p.Clusters {
			c.SetOption(TreeOption, tree.Dir)
		}
	}
	return runner.Runnable{
		Name: "GetDeployer",
		Describe: func() runner.Description {
			setOption()
			return runner.Description{Does: "work in " + tree.Dir + ", and record its version"}
		},
		Run: func(ctx context.Context, t runner.Task) error {
			if _, err := os.Stat(tree.Dir); err != nil {
				return fmt.Errorf("the Kubernetes tree is gone: %w", err)
			}
			setOption()
			for i := range p.Journal.Cleanups {
				p.Journal.Cleanups[i].Dir = tree.Dir
			}
			_ = p.Journal.Save() // else only a guardian would look for the tree where it was expected
			if !p.Job.Release.Chosen && !p.Job.Clusters.Recorded() {
				p.Build.Set(release.Release{Version: tree.version(ctx, t)})
			}
			build, err := p.Build.Resolve(ctx, t)
			if build.Chosen {
				t.Export(build.Env()...)
			}
			build.Version = cmp.Or(build.Version, "unknown")
			steps.RecordVersion(t, build)
			return err
		},
	}
}

// version asks a release's version file, else a checkout's own script. It may be "".
func (tree *Tree) version(ctx context.Context, t runner.Task) string {
	if data, err := os.ReadFile(filepath.Join(tree.Dir, "version")); err == nil {
		return strings.TrimSpace(string(data))
	}
	const library = "hack/lib/version.sh"
	if _, err := os.Stat(filepath.Join(tree.Dir, library)); err != nil {
		return ""
	}
	version, err := proc.Text(ctx, proc.Command{
		Path: "bash",
		Args: []string{"-c", `KUBE_ROOT=$PWD; source ` + library + `; kube::version::get_version_vars; echo "$KUBE_GIT_VERSION"`},
		Dir:  tree.Dir, Env: t.Env, Output: t.Output,
	})
	if err != nil {
		t.Log.Warn(fmt.Sprintf("the version of %s is unknown: %v", tree.Dir, err))
		return ""
	}
	return version
}

// kubectl returns the kubectl that came with an unpacked release, or "".
func (tree *Tree) kubectl() string {
	path := filepath.Join(tree.Dir, "platforms", runtime.GOOS, runtime.GOARCH, "kubectl")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// CheckCommand refuses a test command that cannot be started in the tree, unless unpacking that may bring its program.
func (tree *Tree) CheckCommand(j job.Job, command steps.Command) error {
	program := command[0]
	inTree := strings.Contains(program, "/") && !filepath.IsAbs(program) || strings.HasPrefix(program, tree.Dir)
	if j.Release.Chosen && inTree {
		return nil
	}
	if err := (&steps.Test{Command: command}).Check(j, job.Step{Dir: tree.Dir}); err != nil {
		return fmt.Errorf("--test-cmd: %w", err)
	}
	return nil
}

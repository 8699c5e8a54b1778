package release

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/signals/proc"
)

// Strategy is a valid value of --build. The zero value builds nothing.
type Strategy struct{ target string }

// ParseBuild checks a value of --build, where "true" is the bare flag. It does no I/O.
func ParseBuild(value string) (Strategy, error) {
	switch value {
	case "", "none", "false":
		return Strategy{}, nil
	case "true":
		if runtime.GOARCH != "amd64" {
			return ParseBuild("host-go")
		}
		return ParseBuild("quick")
	case "quick":
		return Strategy{"quick-release"}, nil
	case "release":
		return Strategy{"release"}, nil
	case "host-go":
		return Strategy{"all"}, nil
	case "bazel", "e2e", "gce-windows-bazel":
		return Strategy{}, usagef("--build=%s: Kubernetes no longer builds with Bazel; use --build=quick, or --build=release "+
			"for every platform", value)
	}
	return Strategy{}, usagef("--build=%s: want quick, release, host-go or none%s", value,
		suggest.Hint(value, []string{"quick", "release", "host-go", "none"}))
}

// Command returns what Build runs in the checkout, or nil if there is nothing to build.
func (s Strategy) Command() []string {
	if s.target == "" {
		return nil
	}
	return []string{"make", s.target}
}

// Build runs the make target in the user's checkout, and returns what it built.
func (f Fetcher) Build(ctx context.Context, s Strategy) (r Release, err error) {
	command := s.Command()
	if command == nil {
		return Release{}, usagef("--build=none builds nothing")
	}
	tree, err := f.checkout()
	if err != nil {
		return Release{}, err
	}
	program := f.program(command[0])
	if program == "" {
		return Release{}, classify(ctx, fmt.Errorf("--build needs %s, which is not on PATH", command[0]))
	}
	name := strings.Join(command, " ")
	f.log().Info(name + " in " + tree)
	err = proc.Run(ctx, proc.Command{Path: program, Name: name, Args: command[1:], Dir: tree, Env: f.environ(), Output: f.Output})
	if err == nil {
		path := tree
		// "make all" leaves the tarballs of an earlier release build in place.
		if own := filepath.Join(tree, "_output", "local"); s.target == "all" && isDir(filepath.Join(own, "bin", hostPlatform)) {
			path = own
		}
		r, err = f.builtIn(ctx, tree, path)
	}
	return r, classify(ctx, err)
}

// checkout finds the Kubernetes source tree around the working directory, else the one in GOPATH.
func (f Fetcher) checkout() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if data, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil && modfile.ModulePath(data) == kubernetesModule {
			return dir, nil
		}
	}
	gopath := cmp.Or(f.getenv("GOPATH"), filepath.Join(f.getenv("HOME"), "go"))
	for _, root := range filepath.SplitList(gopath) {
		if dir := filepath.Join(root, "src", kubernetesModule); isDir(dir) {
			return dir, nil
		}
	}
	// An old or trimmed tree has no go.mod.
	if isFile("Makefile") && (isDir("cluster") || isDir("hack")) {
		if dir, err := os.Getwd(); err == nil && strings.Contains(filepath.Base(dir), "kubernetes") {
			return dir, nil
		}
	}
	return "", usagef("no Kubernetes checkout here or at src/%s in GOPATH (%s); run kubetest inside one", kubernetesModule, gopath)
}

// lastBuild is what --extract=local means: the newest of what was staged in the
// checkout and what make left there.
func (f Fetcher) lastBuild(ctx context.Context, tree string) (Release, error) {
	newest, _ := stampOf(cmp.Or(looseBinary(tree, "kubectl"), looseBinary(tree, "kube-apiserver")))
	path, stage := tree, filepath.Join(tree, "_output", "gcs-stage")
	children, _ := os.ReadDir(stage)
	for _, child := range children {
		dir := filepath.Join(stage, child.Name())
		if now, err := stampOf(dir); err == nil && isVersion(child.Name()) && now.Modified >= newest.Modified {
			path, newest = dir, now
		}
	}
	return f.builtIn(ctx, tree, path)
}

func (f Fetcher) builtIn(ctx context.Context, tree, path string) (Release, error) {
	if !isDir(filepath.Join(tree, "_output")) {
		return Release{}, usagef("nothing has been built in %s: it has no _output; --build=quick makes it", tree)
	}
	r, err := f.resolvePath(ctx, path)
	if r.Version == "" && isVersion(filepath.Base(path)) {
		r.Version = filepath.Base(path)
	}
	r.SourceTree, r.Chosen = tree, true
	return r, err
}

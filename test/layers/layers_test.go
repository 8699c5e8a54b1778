// Package layers checks the rules about who may import what.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const module = "github.com/kubetest/kubetest"

// within reports whether pkg is one of roots, or lies below one.
func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// layer returns how far down a package is. Imports never point up.
func layer(pkg string) int {
	layers := [][]string{
		{"kubetest/app"},
		{"kubetest/internal/cli"},
		{"kubetest/internal/resolve", "kubetest/internal/dialect"},
		{"kubetest/internal/config", "kubetest/internal/lifecycle"},
		{"kubetest/internal/steps"},
		{"kubetest/internal/job"},
		{"kubetest/internal/cluster"},
		{"kubetest/internal/runner"},
		{"kubetest/internal"},
		{"deployers"},
		{"artifacts"},
		{"signals"},
		{"internal"},
	}
	return slices.IndexFunc(layers, func(roots []string) bool { return within(pkg, roots...) })
}

// violation says which rule an import breaks, if any. Our own packages are relative to the module.
func violation(from, to string, ours bool) string {
	concrete := within(to, "deployers") && !slices.Contains([]string{"deployers", "deployers/control"}, to)
	switch {
	case within(to, "github.com/aws") && !within(from, "deployers/aws"):
		return "only the aws deployer imports its SDK"
	case within(to, "google.golang.org/api/compute", "google.golang.org/api/container") &&
		!within(from, "deployers/gce", "deployers/gke", "deployers/internal/google"):
		return "only Google's deployers import their SDK"
	case within(to, "cloud.google.com/go/storage") && !within(from, "artifacts/gcs"):
		return "only artifacts/gcs imports the storage SDK"
	case ours && within(to, "testutil"):
		return "only tests import the rigs and fakes"
	case !ours || from == "kubetest":
		return ""
	case from == "internal/wire" && to == "deployers/control":
		return ""
	case within(to, "kubetest/internal/dialect") && !within(from, "kubetest/internal/cli"):
		return "only cli knows the dialects"
	case from == "kubetest/internal/runner" && within(to, "kubetest"):
		return "the runner knows no particular step"
	case from == "artifacts/events" || from == "deployers/control":
		return "it is a leaf"
	case within(from, "e2e") && !within(to, "e2e", "deployers/control"):
		return "suites know the runner through deployers/control only"
	case within(to, "e2e") && !within(from, "e2e"):
		return "only main imports the suites"
	case within(from, "kubetest/internal") && (concrete || to == "artifacts/gcs"):
		return "the runner knows no concrete deployer or store"
	case to != "artifacts/events" && layer(to) < layer(from):
		return "imports point down"
	}
	return ""
}

func TestImportsFollowTheLayers(t *testing.T) {
	root, files := clitest.Root(t), 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || within(name, ".git", "bin", "examples", "hack", "test", "testutil")) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		source, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range file.Imports {
			to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module+"/")
			if rule := violation(path.Dir(name), to, ours); rule != "" {
				t.Errorf("%s imports %s, but %s", name, to, rule)
			}
		}
		for _, call := range []string{"exec.Command", "os.StartProcess", "syscall.ForkExec"} {
			if strings.Contains(string(source), call) && !within(name, "signals/proc") {
				t.Errorf("%s calls %s, but only signals/proc starts a process", name, call)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestTheRulesCanFail(t *testing.T) {
	for _, edge := range [][2]string{
		{"deployers/local", "kubetest/internal/runner"},
		{"kubetest/internal/runner", "deployers/kind"},
		{"kubetest/internal/resolve", "kubetest/internal/dialect/kubetest1"},
		{"kubetest/internal/runner", "kubetest/internal/tester"},
		{"kubetest/internal/cluster", "kubetest/internal/steps"},
		{"e2e/framework", "signals/proc"},
		{"kubetest/app", "e2e"},
		{"artifacts/events", "internal/suggest"},
		{"signals/proc", "artifacts"},
	} {
		if violation(edge[0], edge[1], true) == "" {
			t.Errorf("%s may import %s", edge[0], edge[1])
		}
	}
	if violation("deployers/gce", "github.com/aws/smithy-go", false) == "" {
		t.Error("gce may import the AWS SDK")
	}
}

func TestGoInstallCanWork(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(clitest.Root(t), "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	mod, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		t.Fatal(err)
	}
	kubernetes := slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == "k8s.io/kubernetes" })
	if len(mod.Replace) > 0 || len(mod.Exclude) > 0 || kubernetes {
		t.Error("go.mod must have no replace or exclude, and must not require k8s.io/kubernetes")
	}
}

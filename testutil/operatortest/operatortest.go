// Package operatortest puts an operator's project in a sandbox, for tests that run kubetest on it.
package operatortest

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// Example returns a sandbox whose working directory is a copy of examples/controller.
func Example(t testing.TB) *clitest.Sandbox {
	t.Helper()
	s := clitest.New(t)
	example := os.DirFS(filepath.Join(clitest.Root(t), "examples", "controller"))
	err := fs.WalkDir(example, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "_artifacts" {
			return cmp.Or(err, fs.SkipDir)
		}
		if !entry.IsDir() {
			data, readErr := fs.ReadFile(example, name)
			s.Write(name, string(data))
			return readErr
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Edit replaces text in a file of the project, and returns a function that undoes that.
func Edit(t testing.TB, s *clitest.Sandbox, file, old, replacement string) (undo func()) {
	t.Helper()
	before := s.Read(file)
	if !strings.Contains(before, old) {
		t.Fatalf("%s lacks %q", file, old)
	}
	s.Write(file, strings.Replace(before, old, replacement, 1))
	return func() { s.Write(file, before) }
}

const kubebuilder = "sigs.k8s.io/kubebuilder/v4@v4.16.0"

// Scaffold has the real kubebuilder make a project with an API and both webhooks, and returns its
// directory. It needs the module proxy the first time; the project is kept in bin/ after that.
// Only go.mod is changed, to the versions that this repository has compiled already.
func Scaffold(t testing.TB) string {
	t.Helper()
	bin := filepath.Join(clitest.Root(t), "bin")
	dir := filepath.Join(bin, "scaffold-"+strings.SplitAfter(kubebuilder, "@")[1])
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env = partial, append(os.Environ(), "GOBIN="+bin)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	tool, resource := filepath.Join(bin, "kubebuilder"), []string{"--group=webapp", "--version=v1", "--kind=Guestbook", "--make=false"}
	run("go", "install", kubebuilder)
	run(tool, "init", "--domain=example.com", "--repo=example.com/guestbook", "--project-name=guestbook")
	run(append([]string{tool, "create", "api", "--resource", "--controller"}, resource...)...)
	run(append([]string{tool, "create", "webhook", "--defaulting", "--programmatic-validation"}, resource...)...)
	run(append([]string{"go", "mod", "edit"}, ourVersions(t)...)...)
	run("go", "mod", "tidy")
	run("make", "generate", "manifests")
	if err := errors.Join(os.RemoveAll(filepath.Join(partial, "bin")), os.Rename(partial, dir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func ourVersions(t testing.TB) []string {
	file := filepath.Join(clitest.Root(t), "examples", "controller", "go.mod")
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	mod, err := modfile.Parse(file, data, nil)
	if err != nil {
		t.Fatal(err)
	}
	flags := []string{"-go=" + mod.Go.Version}
	for _, required := range mod.Require {
		flags = append(flags, "-require="+required.Mod.String())
	}
	return flags
}

// Scaffolded returns a sandbox whose working directory is a copy of Scaffold's project.
func Scaffolded(t testing.TB) *clitest.Sandbox {
	t.Helper()
	s := clitest.New(t)
	if err := os.CopyFS(s.Dir, os.DirFS(Scaffold(t))); err != nil {
		t.Fatal(err)
	}
	return s
}

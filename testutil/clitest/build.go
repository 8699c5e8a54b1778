// Package clitest runs the real kubetest binary from tests, as a user would.
package clitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// DefaultVersion is the Kubernetes version that the tests run on.
const DefaultVersion = "v1.34.3"

// PreviousVersion is the one that the tests upgrade from.
const PreviousVersion = "v1.33.4"

// Root returns the repository's directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := syscall.Getwd() // without symbolic links, as /proc names programs
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working directory: %v", err)
	return ""
}

// Binary brings bin/kubetest up to date and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	if os.Getenv("KUBETEST_TEST_BUILT") != "" { // by "make test", a moment ago
		return filepath.Join(Root(t), "bin", "kubetest")
	}
	return Build(t, "./kubetest", "kubetest", stampFlag())
}

// stampFlag is the Makefile's, so that neither links again what the other built.
func stampFlag() string {
	if exec.Command("git", "rev-parse", "HEAD").Run() != nil {
		return "-buildvcs=false"
	}
	return "-buildvcs=auto"
}

// Build brings bin/name up to date from a main package of this repository.
func Build(t testing.TB, pkg, name string, flags ...string) string {
	t.Helper()
	return compile(t, name, pkg, append([]string{"build", "-ldflags=-s -w"}, flags...))
}

// BuildSuite brings bin/name up to date from a package of tests.
func BuildSuite(t testing.TB, pkg, name string) string {
	t.Helper()
	return compile(t, name, pkg, []string{"test", "-c"})
}

// compiled holds a func() error for each binary: even a build with nothing to
// do takes a second, so a test process asks for each only once.
var compiled sync.Map

func compile(t testing.TB, name, pkg string, verb []string) string {
	t.Helper()
	root := Root(t)
	out := filepath.Join(root, "bin", name)
	once, _ := compiled.LoadOrStore(name, sync.OnceValue(func() error {
		if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
			return err
		}
		lock := flock.New(filepath.Join(root, "bin", "."+name+".lock"))
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		cmd := exec.Command("go", append(verb, "-o", out, pkg)...)
		cmd.Dir = root
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", cmd, err, output)
		}
		return nil
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return out
}

// KubeBinaries returns the path of each named Kubernetes binary: from the
// directory in KUBETEST_TEST_BINARIES if that is set, else by "kubetest fetch".
func KubeBinaries(t testing.TB, names ...string) map[string]string {
	t.Helper()
	return KubeBinariesOf(t, DefaultVersion, names...)
}

// KubeBinariesOf is KubeBinaries for any version.
func KubeBinariesOf(t testing.TB, version string, names ...string) map[string]string {
	t.Helper()
	paths := map[string]string{}
	if dir := os.Getenv("KUBETEST_TEST_BINARIES"); dir != "" && version == DefaultVersion {
		for _, name := range names {
			paths[name] = filepath.Join(dir, name)
		}
		return paths
	}
	cmd := exec.CommandContext(t.Context(), Binary(t), append([]string{"fetch", version}, names...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(lines) != len(names) {
		t.Fatalf("kubetest fetch: %v\n%s%s", err, output, &stderr)
	}
	for i, name := range names {
		paths[name] = lines[i]
	}
	return paths
}

// Engine names the container engine of the test bed that the test runs in.
func Engine() string { return os.Getenv("KIND_EXPERIMENTAL_PROVIDER") }

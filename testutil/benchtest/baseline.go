package benchtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// BaselineCommit is the release that the targets for kubetest's own speed refer to.
const BaselineCommit = "a158295"

// Baseline returns the binary of BaselineCommit: the one that KUBETEST_BENCH_BASELINE
// names, or else one in bin/, which it builds from git's history the first time.
func Baseline(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("KUBETEST_BENCH_BASELINE"); path != "" {
		return path
	}
	path := filepath.Join(clitest.Root(t), "bin", "baseline-"+BaselineCommit, "kubetest")
	if _, err := os.Stat(path); err != nil {
		dir := t.TempDir()
		run(t, dir, run(t, clitest.Root(t), nil, "git", "archive", BaselineCommit), "tar", "x")
		run(t, dir, nil, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./kubetest")
	}
	return path
}

func run(t testing.TB, dir string, stdin []byte, name string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), t.Output()
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return stdout
}

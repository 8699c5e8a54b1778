//go:build testbed

// Package kind_test runs real kind clusters. Start it with hack/testbed/run.
package kind_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/kind"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m, kind.Definition().Roles...)) }

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func engine(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, clitest.Engine(), args...)
}

func succeeds(program string, args ...string) bool {
	return exec.Command(program, args...).Run() == nil
}

// inventory lists all containers, half-made ones too, and all volumes, whatever
// their labels. The tests of this package therefore run one at a time.
func inventory(t *testing.T) string {
	t.Helper()
	list := []string{"ps", "--all", "--format={{.Names}}"}
	if clitest.Engine() == "podman" {
		list = append(list, "--external")
	}
	names := strings.Fields(engine(t, list...) + "\n" + engine(t, "volume", "ls", "--quiet"))
	slices.Sort(names)
	return strings.Join(names, "\n")
}

// leavesNothing returns a check that the engine holds what it holds now.
func leavesNothing(t *testing.T) func(*testing.T) {
	before := inventory(t)
	return func(t *testing.T) {
		t.Helper()
		if after := inventory(t); after != before {
			t.Errorf("the engine held:\n%s\nand now holds:\n%s", before, after)
		}
	}
}

func TestContract(t *testing.T) {
	clean := leavesNothing(t)
	deployertest.Run(t, deployertest.Config{
		Definition: kind.Definition(),
		Spec:       deployers.Spec{Nodes: 2, Version: clitest.DefaultVersion},
		Gone:       func(t *testing.T, _ deployers.Ref) { clean(t) },
	})
}

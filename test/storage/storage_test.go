// Package storage_test runs the disk and federation suites through the real
// binary, on add-ons that work and on add-ons that are broken on purpose.
package storage_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const bothSuites = "--label-filter=Feature:PodDisks || Feature:Federation"

// outcome is what must become of the specs whose names match.
type outcome struct {
	names   string
	count   int
	status  events.Status
	message string
}

// expectSpecs gives each spec to the first outcome that names it. None may be left over.
func expectSpecs(t *testing.T, result events.Result, outcomes ...outcome) {
	t.Helper()
	counts := make([]int, len(outcomes))
specs:
	for _, spec := range result.Specs {
		for i, want := range outcomes {
			if !regexp.MustCompile(want.names).MatchString(spec.Name) {
				continue
			}
			counts[i]++
			if spec.Status != want.status || !regexp.MustCompile("(?s)"+want.message).MatchString(spec.Message) {
				t.Errorf("%s\n  is %s: %s\nwant %s: %s", spec.Name, spec.Status, spec.Message, want.status, want.message)
			}
			continue specs
		}
		t.Errorf("unexpected spec: %s", spec.Name)
	}
	for i, want := range outcomes {
		if counts[i] != want.count {
			t.Errorf("%d specs match %q, want %d", counts[i], want.names, want.count)
		}
	}
}

// kubectl runs kubectl on the cluster of a kubeconfig, and returns its output.
func kubectl(t *testing.T, kubeconfig, stdin string, args ...string) string {
	t.Helper()
	args = append([]string{"--kubeconfig", kubeconfig, "--cache-dir", t.TempDir()}, args...)
	cmd := exec.CommandContext(t.Context(), clitest.KubeBinaries(t, "kubectl")["kubectl"], args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %v: %v\n%s", args[4:], err, output)
	}
	return string(output)
}

func kubeconfigOf(s *clitest.Sandbox) string {
	return strings.TrimSpace(s.Run("kubeconfig").Expect(0).Stdout)
}

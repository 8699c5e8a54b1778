//go:build testbed

// Package nodesuite_test runs a few specs of upstream's node suite. Fetch e2e_node.test,
// kubelet and ginkgo, and start it with hack/testbed/run.
package nodesuite_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	node       = "n-control-plane"
	quickSpecs = `--focus=should print the output to logs|should not write to root filesystem|` +
		`should be able to override the image's default command .container entrypoint` +
		`|values for the podresources metrics` // which restarts the kubelet
	// slowSpec watches a pod for four minutes.
	slowSpec = `--focus=Probing container should \*not\* be restarted with a exec .cat /tmp/health. liveness probe`
)

func inNode(script string) bool {
	return exec.Command(clitest.Engine(), "exec", node, "sh", "-c", script).Run() == nil
}

func TestTheNodeSuiteOnKind(t *testing.T) {
	s := clitest.New(t)
	s.Run("--deployment=kind", "--cluster=n", "--up", "--suite=node", quickSpecs, "--ginkgo-parallel=2", "--dump=passes").Expect(0)
	specs := s.Result("passes").Specs
	if len(specs) != 4 {
		t.Errorf("%d specs ran, want 4", len(specs))
	}
	for _, spec := range specs {
		if spec.Status != events.Passed {
			t.Errorf("%s: %s", spec.Name, spec.Status)
		}
	}
	if !strings.Contains(s.Read("passes/logs/node-suite/kubelet.log"), "Started kubelet") {
		t.Error("the kubelet's log was not collected")
	}

	t.Run("a failed system check names what the node lacks", func(t *testing.T) {
		madeUpSpec := `echo '{"os": "Linux", "cgroups": ["made-up"], "cgroupsV2": ["made-up"], ` +
			`"kernelSpec": {"versions": [".*"]}}' >/spec.yaml`
		if !inNode(madeUpSpec) {
			t.Fatal("cannot write to the node")
		}
		if outcome := s.Run("--suite=node", quickSpecs, "--test_args=--system-spec-file=/spec.yaml", "--dump=lacks"); outcome.Code == 0 ||
			!strings.Contains(outcome.Stderr, "missing required cgroups: made-up") {
			t.Errorf("exit %d:\n%s", outcome.Code, outcome.Stderr)
		}
	})

	const running, ended = "pidof kubelet", "! pidof kubelet e2e_node.test"
	t.Run("SIGKILL ends the suite in a node that is kept", func(t *testing.T) {
		run := s.Start("--suite=node", slowSpec, "--dump=killed")
		run.Await("the kubelet", func() bool { return inNode(running) })
		run.SignalGroup(syscall.SIGKILL)
		run.Wait().Expect(-1)
		clitest.Eventually(t, "the suite to end", func() bool { return inNode(ended) })
	})

	t.Run("Ctrl-C leaves the logs and nothing else", func(t *testing.T) {
		run := s.Start("--suite=node", slowSpec, "--down", "--dump=interrupted")
		run.Await("the kubelet", func() bool { return inNode(running + " && test -s /var/lib/kubetest/suite/logs/kubelet.log") })
		run.SignalGroup(syscall.SIGINT)
		run.Wait().Expect(130)
		for _, log := range []string{"node-suite/kubelet.log", "*/" + node + "/containerd.log", "*/" + node + "/kernel.log"} {
			if found, _ := filepath.Glob(s.Path("interrupted/logs/" + log)); len(found) != 1 {
				t.Errorf("%s matches %v", log, found)
			}
		}
		if exec.Command(clitest.Engine(), "container", "inspect", node).Run() == nil {
			t.Error("the node is still there")
		}
		clitest.Eventually(t, "the last process to end", func() bool { return len(s.Processes()) == 0 })
		s.AssertClean()
	})
}

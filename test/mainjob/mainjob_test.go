// Package mainjob runs what a newcomer runs first, on a real control plane.
package mainjob

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m)) }

func TestUpTestDown(t *testing.T) {
	s := clitest.New(t)
	temp, err := os.MkdirTemp("", "kt")
	if err != nil {
		t.Fatal(err)
	}
	s.Env = append(s.Env, "TMPDIR="+temp)
	s.Run("--up", "--test", "--down").Expect(0, "PASSED", "Simulated")
	s.AssertClean()
	if err := os.Remove(temp); err != nil {
		t.Errorf("temporary files were left behind: %v", err)
	}

	result := s.Result("_artifacts")
	for _, label := range []string{"sig-apps", "Feature:LoadBalancer", "Feature:PodDisks", "Feature:DNSAutoscaler", "Feature:Federation"} {
		if !slices.ContainsFunc(result.Specs, func(spec events.Test) bool {
			return spec.Status == events.Passed && spec.Owner != "" && slices.Contains(spec.Labels, label)
		}) {
			t.Errorf("no owned spec passed with the label %s", label)
		}
	}
	for _, spec := range result.Specs {
		if spec.Status == events.Skipped && spec.Message == "" {
			t.Errorf("skipped without a reason: %s", spec.Name)
		}
	}
	for file, want := range map[string]string{
		"junit_runner.xml":        `name="TearDown"`,
		"junit_specs.xml":         "[sig-apps] Job",
		"metadata.json":           clitest.DefaultVersion,
		"logs/cluster/nodes.yaml": "node-2",
	} {
		if !strings.Contains(s.Read("_artifacts/"+file), want) {
			t.Errorf("%s lacks %s", file, want)
		}
	}
}

func TestThePhasesAsThreeCommands(t *testing.T) {
	s := clitest.New(t)
	s.Write(".git/HEAD", "")
	elsewhere := func(args ...string) clitest.Outcome { // in the same project
		dir := filepath.Dir(s.Write(rand.Text()+"/file", ""))
		return s.StartWith(func(cmd *exec.Cmd) { cmd.Dir = dir }, args...).Wait()
	}
	elsewhere("--up", "--nodes=2", "--cluster=dev").Expect(0, "kubetest --down --cluster=dev")
	elsewhere("clusters").Expect(0, "dev", "local", "kept")
	elsewhere("--test", "--focus=Job adopts").Expect(0, "1 passed")
	elsewhere("resize", "4").Expect(0)
	elsewhere("-v", "--test-cmd=kubectl", "--test-cmd-args=get", "--test-cmd-args=nodes").Expect(0, "node-3", "Ready")

	home := t.TempDir()
	elsewhere("--test-cmd="+s.Write("test", "#!/bin/sh\nHOME=$1 exec \"$2\" get nodes\n"),
		"--test-cmd-args="+home, "--test-cmd-args="+clitest.KubeBinaries(t, "kubectl")["kubectl"]).Expect(0)
	if left, err := os.ReadDir(home); err != nil || len(left) > 0 {
		t.Errorf("kubectl left %v in the user's home (%v)", left, err)
	}

	kubeconfig := strings.TrimSpace(elsewhere("kubeconfig").Expect(0).Stdout)
	t.Run("it also serves as an existing cluster", func(t *testing.T) {
		deployertest.Run(t, deployertest.Config{
			Definition: existing.Definition(), Options: deployers.Options{"kubeconfig": kubeconfig}, Borrowed: true,
		})
	})
	elsewhere("--deployment=existing", "--kubeconfig="+kubeconfig, "--up", "--test", "--down", "--focus=Job adopts").Expect(0, "1 passed")
	elsewhere("--test-cmd=true").Expect(0)

	elsewhere("--down").Expect(0)
	s.AssertClean()
}

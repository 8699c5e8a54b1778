// Package suites runs the built-in suites, their add-ons and the framework through the real binary.
package suites

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// cluster is a local cluster that lasts as long as the test that brought it up.
type cluster struct {
	*clitest.Sandbox
	kubeconfig string
}

func up(t *testing.T, flags ...string) cluster {
	t.Helper()
	binaries := clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	s := clitest.New(t)
	s.Run(append([]string{"--up", "--dump=up", "--extract=" + filepath.Dir(binaries["kube-apiserver"])}, flags...)...).Expect(0)
	return cluster{s, strings.TrimSpace(s.Run("kubeconfig").Expect(0).Stdout)}
}

// test runs specs on the cluster, expects the exit code, and returns the run directory and the specs.
func (c cluster) test(t *testing.T, code int, flags ...string) (string, specs) {
	t.Helper()
	dir := t.TempDir()
	outcome := c.Run(append([]string{"--test", "--dump=" + dir}, flags...)...)
	if outcome.Code != code {
		t.Fatalf("exit code %d, want %d:\n%s%s", outcome.Code, code, outcome.Stdout, outcome.Stderr)
	}
	return dir, c.Result(dir).Specs
}

func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	args = append([]string{"--kubeconfig=" + c.kubeconfig, "--cache-dir=" + t.TempDir()}, args...)
	output, err := exec.CommandContext(t.Context(), clitest.KubeBinaries(t, "kubectl")["kubectl"], args...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
	return string(output)
}

type specs []events.Test

// expect returns the spec whose name holds part, and fails unless it has the status and its message each text.
func (s specs) expect(t *testing.T, part string, status events.Status, texts ...string) events.Test {
	t.Helper()
	at := slices.IndexFunc(s, func(spec events.Test) bool { return strings.Contains(spec.Name, part) })
	if at < 0 {
		t.Fatalf("none of %d specs is named %q", len(s), part)
	}
	if s[at].Status != status {
		t.Errorf("%s: %s, want %s: %s", s[at].Name, s[at].Status, status, s[at].Message)
	}
	expectIn(t, s[at].Message, texts...)
	return s[at]
}

func expectIn(t *testing.T, whole string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(whole, text) {
			t.Errorf("no %q in:\n%s", text, whole)
		}
	}
}

const (
	lagSpec  = "within the lag allowance"
	podsSpec = "recovers from the deletion of its pod"
	// dnsScale also bounds the waits that must pass, and the look that the failure quotes.
	dnsScale = "--option=timeout.dns-scale=10s"
)

func TestOnASoundCluster(t *testing.T) {
	t.Parallel()
	c := up(t, "--addons=loadbalancer,dns-autoscaler", "--option=loadbalancer.ingress=hostname", "--option=loadbalancer.lag=200ms")

	t.Run("a balancer with a hostname serves, and both clocks are reported", func(t *testing.T) {
		_, specs := c.test(t, 0, "--focus="+lagSpec+"|affinity")
		specs.expect(t, "affinity", events.Skipped, "needs real Containers")
		m := specs.expect(t, lagSpec, events.Passed).Measurements
		if len(m) != 2 || m[1].Name != "load balancer/lag until it serves" || m[1].Value <= 0 || m[1].Limit != 10 {
			t.Errorf("the measurements: %+v", m)
		}
	})

	t.Run("the framework", func(t *testing.T) { testFramework(t, c) })

	t.Run("the control plane grows and shrinks", func(t *testing.T) {
		_, specs := c.test(t, 0, "--label-filter=Feature:HAMaster")
		specs.expect(t, "in one zone", events.Passed)
		specs.expect(t, "across zones", events.Passed)
	})

	t.Run("the autoscaler does not work without its pod", func(t *testing.T) {
		c.kubectl(t, "--namespace=kube-system", "delete", "deployment/kube-dns-autoscaler", "--cascade=foreground")
		_, specs := c.test(t, 1, "--focus=follows ladder", dnsScale)
		specs.expect(t, "follows ladder", events.Failed, "waiting for the DNS replicas to follow",
			"2 replicas, where 3 schedulable nodes with 12 cores call for 3")
	})
}

func TestFaultsFailTheirSuites(t *testing.T) {
	t.Parallel()
	c := up(t, "--addons=loadbalancer,dns-autoscaler", "--option=loadbalancer.lag=0s",
		"--option=loadbalancer.fault=never-serves", "--option=dns-autoscaler.fault=ignores-config")
	_, specs := c.test(t, 1, "--focus="+lagSpec+"|"+podsSpec, "--option=timeout.loadbalancer-lag=1s", dnsScale)
	specs.expect(t, lagSpec, events.Failed, "timed out after 1s waiting for the load balancer at 127.", "to serve")
	specs.expect(t, podsSpec, events.Failed, "timed out after 10s waiting for the DNS replicas to follow", "call for 3")
}

func TestTooLongALagFails(t *testing.T) {
	t.Parallel()
	c := up(t, "--addons=loadbalancer", "--option=loadbalancer.lag=1h", "--option=timeout.loadbalancer-lag=1s")
	_, specs := c.test(t, 1, "--focus="+lagSpec)
	specs.expect(t, lagSpec, events.Failed, "timed out after 1s waiting for the load balancer", "--option timeout.loadbalancer-lag")

	c.Run("--down", "--dump=down").Expect(0)
	c.AssertClean()
}

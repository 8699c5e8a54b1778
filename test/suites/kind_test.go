//go:build testbed

package suites

import (
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// The sound add-ons, on their usual route, are run by the tests of the kind deployer.
func TestKind(t *testing.T) {
	c := cluster{Sandbox: clitest.New(t)}
	c.Run("--up", "--dump=up", "--deployment=kind", "--nodes=1", "--addons=loadbalancer,dns-autoscaler",
		"--option=loadbalancer.route=exec", "--option=dns-autoscaler.fault=ignores-config").Expect(0)

	t.Run("a balancer serves through the container engine", func(t *testing.T) {
		const scaleSpec = "scaled to zero"
		_, specs := c.test(t, 0, "--focus="+scaleSpec, "--option=timeout.loadbalancer-lag=1m")
		specs.expect(t, scaleSpec, events.Passed)
	})

	t.Run("the real autoscaler's fault fails the suite", func(t *testing.T) {
		_, specs := c.test(t, 1, "--focus="+podsSpec)
		specs.expect(t, podsSpec, events.Failed, "waiting for the DNS replicas to follow", "call for 3")
	})
}

//go:build testbed

package kindupgrade_test

import (
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/kind"
)

// On a busy machine, the upgrade of etcd is such an outage.
func TestKindNodesAreNotBlamedForAnOutageOfEtcd(t *testing.T) {
	const longerThanNodeGrace = 65 * time.Second
	ref, _, deployer := deployertest.Up(t, deployertest.Config{Definition: kind.Definition(), Spec: deployers.Spec{Nodes: 1, Version: to}})
	kubectl := func(args ...string) string {
		return engine(t, append([]string{"exec", ref.Name + "-control-plane", "kubectl"}, args...)...)
	}
	// Each mark comes from the controller manager, which thereby shows that it works.
	awaitController := func(namespace string) {
		kubectl("create", "namespace", namespace)
		kubectl("wait", "--timeout=5m", "--for=create", "--namespace="+namespace, "serviceaccount/default")
	}
	readySince := func() string {
		return kubectl("get", "nodes", `--output=jsonpath={..conditions[?(@.type=="Ready")].lastTransitionTime}`)
	}
	awaitController("before")
	before := readySince()

	components := deployertest.As[deployers.ComponentStopper](t, deployer, ref)
	if err := components.StopComponent(t.Context(), ref, "etcd"); err != nil {
		t.Fatal(err)
	}
	time.Sleep(longerThanNodeGrace)
	for _, component := range []string{"etcd", "kube-apiserver"} { // the second is only waited for
		if err := components.StartComponent(t.Context(), ref, component); err != nil {
			t.Fatal(err)
		}
	}
	awaitController("after")
	if after := readySince(); after != before {
		t.Errorf("the nodes were Ready since %s, and are now since %s", before, after)
	}
}

//go:build testbed

// Package kindupgrade_test upgrades real kind clusters. Start it with
// KUBETEST_TESTBED_VERSIONS=v1.33.4 hack/testbed/run.
package kindupgrade_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/kind"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const from, to = clitest.PreviousVersion, clitest.DefaultVersion

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m, kind.Definition().Roles...)) }

func engine(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command(clitest.Engine(), args...)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return strings.TrimSpace(string(output))
}

// expectVersions checks each component's version on each of the nodes, in the order of their names.
func expectVersions(t *testing.T, cluster string, want map[string][]string) {
	t.Helper()
	for component, versions := range want {
		query := []string{
			"pods", "--namespace=kube-system", "--selector=component=" + component, "--output=jsonpath={..containerStatuses[*].image}",
		}
		switch component {
		case "kubelet":
			query = []string{"nodes", "--output=jsonpath={..kubeletVersion}"}
		case "kube-proxy":
			query[2] = "--selector=k8s-app=kube-proxy"
		}
		got := engine(t, append([]string{"exec", cluster + "-control-plane", "kubectl", "get"}, query...)...)
		if got = strings.ReplaceAll(got, "registry.k8s.io/"+component+":", ""); got != strings.Join(versions, " ") {
			t.Errorf("%s is at %s, want %s", component, got, versions)
		}
	}
}

func TestKindUpgradesTwoControlPlanesAndThenTheNodes(t *testing.T) {
	ref, _, deployer := deployertest.Up(t, deployertest.Config{
		Definition: kind.Definition(),
		Options:    deployers.Options{"control-planes": "2"},
		Spec:       deployers.Spec{NoNodes: true, Version: from},
	})
	upgrader := deployertest.As[deployers.Upgrader](t, deployer, ref)
	containers := engine(t, "ps", "--all", "--quiet")

	wrong := ref
	wrong.Options = deployers.Options{"upgrade-image": "kindest/node:" + from}
	if err := upgrader.Upgrade(t.Context(), wrong, deployers.Upgrade{Spec: deployers.Spec{Version: to}}); err == nil ||
		!strings.Contains(err.Error(), "the image holds Kubernetes "+from) {
		t.Errorf("with the image of another version: %v", err)
	}

	if err := upgrader.Upgrade(t.Context(), ref, deployers.Upgrade{Spec: deployers.Spec{Version: to}, ControlPlaneOnly: true}); err != nil {
		t.Fatal(err)
	}
	expectVersions(t, ref.Name, map[string][]string{
		"kube-apiserver": {to, to}, "kube-controller-manager": {to, to}, "kube-scheduler": {to, to},
		"kube-proxy": {to, to}, "kubelet": {from, from},
	})

	if err := upgrader.Upgrade(t.Context(), ref, deployers.Upgrade{Spec: deployers.Spec{Version: to}}); err != nil {
		t.Fatal(err)
	}
	expectVersions(t, ref.Name, map[string][]string{"kube-apiserver": {to, to}, "kubelet": {to, to}})
	cordoned := engine(t, "exec", ref.Name+"-control-plane",
		"kubectl", "get", "nodes", "--field-selector=spec.unschedulable=true", "--output=name")
	if cordoned != "" {
		t.Errorf("still cordoned: %s", cordoned)
	}
	if now := engine(t, "ps", "--all", "--quiet"); now != containers {
		t.Errorf("the containers were\n%s\nand are\n%s", containers, now)
	}
}

func TestTheUpgradeSuiteOnKind(t *testing.T) {
	s := clitest.New(t)
	s.Run("--deployment=kind", "--extract="+from, "--upgrade="+to, "--up", "--test", "--down", "--label-filter=Feature:Upgrade").Expect(0)
	for _, spec := range s.Result("_artifacts").Specs {
		if spec.Status != events.Passed {
			t.Errorf("%s: %s: %s", spec.Name, spec.Status, spec.Message)
		}
	}
}

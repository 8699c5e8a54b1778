package cloudtest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

func (w *world) upgrade(t *testing.T, ref deployers.Ref, version string, controlPlaneOnly bool) error {
	t.Helper()
	upgrader, ok := w.deployer().(deployers.Upgrader)
	if !ok {
		t.Fatal("it cannot upgrade")
	}
	to := deployers.Spec{Version: version, VersionChosen: true, ReleaseURL: "https://release.invalid/" + version}
	return upgrader.Upgrade(bounded(t), ref, deployers.Upgrade{Spec: to, ControlPlaneOnly: controlPlaneOnly})
}

// versions returns each node as its name, without the cluster's, and its version.
func versions(t *testing.T, ref deployers.Ref) (nodes []string) {
	for _, node := range listNodes(t, ref) {
		_, name, _ := strings.Cut(node.Name, ref.ID+"-")
		nodes = append(nodes, name+" "+node.Status.NodeInfo.KubeletVersion)
	}
	slices.Sort(nodes)
	return nodes
}

func TestAnUpgradeReplacesOneMachineAtATime(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		w.spec.Version = "v1.33.4"
		ref := w.up(t, "subject")
		_, err := w.deployer().(deployers.Replicator).AddReplica(bounded(t), ref, w.zones[1])
		check(t, err)
		earlier := len(w.guests.Changes())

		check(t, w.upgrade(t, ref, "v1.34.3", true))
		equal(t, "after the control plane", versions(t, ref),
			[]string{"control-3 v1.34.3", "control-4 v1.34.3", "node-1 v1.33.4", "node-2 v1.33.4"})
		replicas, err := w.deployer().(deployers.Replicator).Replicas(bounded(t), ref)
		check(t, err)
		equal(t, "the zones", []string{replicas[0].Zone, replicas[1].Zone}, w.zones[:2])
		for range 2 {
			check(t, w.upgrade(t, ref, "v1.34.3", false))
		}
		equal(t, "after the nodes", versions(t, ref),
			[]string{"control-3 v1.34.3", "control-4 v1.34.3", "node-3 v1.34.3", "node-4 v1.34.3"})

		changes := strings.ReplaceAll(w.guests.Changes()[earlier:], "kt-subject-", "")
		equal(t, "the order", regexp.MustCompile(`(BOOT|HALT) \S+|[a-z]+-\d/eviction`).FindAllString(changes, -1), []string{
			"BOOT control-3", "control-1/eviction", "HALT control-1", "BOOT control-4", "control-2/eviction", "HALT control-2",
			"BOOT node-3", "node-1/eviction", "HALT node-1", "BOOT node-4", "node-2/eviction", "HALT node-2",
		})
		first, _, _ := strings.Cut(changes, "BOOT")
		mentions(t, first, "kubernetesVersion: v1.34.3", "clusterName: kept", "kube-proxy:v1.34.3")
		mentions(t, changes, "cloud-controller-manager:"+map[string]string{"gce": "v34.", "aws": "v1.34."}[w.definition.Name])
		mentions(t, w.guests.Scripts()["kt-subject-node-4"], "https://release.invalid/v1.34.3")
		w.downTo(t, ref, before)
	})
}

func TestAFailedUpgradeNamesTheMachineAndKeepsTheOldOne(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		w.spec.Version = "v1.33.4"
		ref := w.up(t, "subject")
		w.guests.Break("-control-2")
		mentions(t, fmt.Sprint(w.upgrade(t, ref, "v1.34.3", false)),
			"upgrade the control-plane replica kt-subject-control-1", "curl: (22) 404")
		equal(t, "the nodes", versions(t, ref), []string{"control-1 v1.33.4", "node-1 v1.33.4", "node-2 v1.33.4"})

		// The next try removes the machine that never joined, and goes on.
		w.guests.Break("-node-4")
		mentions(t, fmt.Sprint(w.upgrade(t, ref, "v1.34.3", false)), "upgrade the node kt-subject-node-2", "curl: (22) 404")
		w.guests.Break("")
		w.guests.Halt("kt-subject-node-4")
		// A try that cannot delete the old machine leaves one too many, and the last does not add another.
		w.fake.Intercept(func(call string) fakecloud.Fault {
			if strings.HasPrefix(call, "TerminateInstances #2") || strings.HasPrefix(call, "DELETE") && strings.Contains(call, "node-2") {
				return fakecloud.Refuse
			}
			return fakecloud.Serve
		})
		mentions(t, fmt.Sprint(w.upgrade(t, ref, "v1.34.3", false)), "upgrade the node kt-subject-node-2", "injected refusal")
		w.fake.Intercept(nil)
		check(t, w.upgrade(t, ref, "v1.34.3", false))
		equal(t, "the nodes", versions(t, ref), []string{"control-2 v1.34.3", "node-3 v1.34.3", "node-4 v1.34.3"})
		equal(t, "machines", len(w.fake.Machines()), 3)
		w.downTo(t, ref, before)
	})
}

func TestGKEUpgradesItsControlPlaneAndThenEachPool(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gke")
	w.options["region"], w.options["cluster-version"], w.spec.Nodes = fakecloud.Region, "1.33", 3
	ref := w.up(t, "subject")
	mentions(t, fmt.Sprint(w.upgrade(t, ref, "v1.34.9", false)), "upgrade the control plane", "1.34.3-gke.2")
	check(t, w.upgrade(t, ref, "v1.34.3", true))
	mentions(t, w.google.Object("/clusters/kt-subject"), `"currentMasterVersion":"1.34.3-gke.2"`)
	equal(t, "after the control plane", versions(t, ref), []string{"p0-0 v1.33.5-gke.1", "p1-0 v1.33.5-gke.1", "p2-0 v1.33.5-gke.1"})
	w.fake.Exhaust(w.zones[2])
	mentions(t, fmt.Sprint(w.upgrade(t, ref, "v1.34.3", false)), "upgrade the node pool p2", "No room")
	equal(t, "after two pools", versions(t, ref), []string{"p0-0 v1.34.3-gke.2", "p1-0 v1.34.3-gke.2", "p2-0 v1.33.5-gke.1"})
}

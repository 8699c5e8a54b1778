package upgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// versions is what the API server and the nodes say that they run.
type versions struct {
	kubelets    map[string]string // before the upgrade, by node
	schedulable int
	api         downtime
}

// release leaves out what a vendor adds to a version.
func release(text string) string {
	ginkgo.GinkgoHelper()
	return framework.Must(version.ParseGeneric(text)).String()
}

func serverRelease(ctx context.Context, f *framework.Framework) string {
	ginkgo.GinkgoHelper()
	return release(framework.Must(f.Client.Discovery().ServerVersionWithContext(ctx)).GitVersion)
}

func (v *versions) setUp(ctx context.Context, f *framework.Framework) {
	gomega.Expect(serverRelease(ctx, f)).NotTo(gomega.Equal(release(f.Info.Upgrade.Version)),
		"the cluster has the new version already, so there is no upgrade to test; bring up one of an earlier version")
	*v = versions{kubelets: map[string]string{}, schedulable: len(f.RequireNodes(ctx, 1))}
	for _, node := range framework.Must(f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).Items {
		v.kubelets[node.Name] = node.Status.NodeInfo.KubeletVersion
	}
}

func (v *versions) look(ctx context.Context, f *framework.Framework) {
	began := time.Now()
	_, err := f.Client.CoreV1().Namespaces().Get(ctx, f.Namespace, metav1.GetOptions{})
	v.api.note(began, err)
}

func (v *versions) check(ctx context.Context, f *framework.Framework) {
	measure("API downtime", v.api.sum(time.Now()))
	want := release(f.Info.Upgrade.Version)
	gomega.Expect(serverRelease(ctx, f)).To(gomega.Equal(want), "the API server's version")
	f.Await(ctx, control.NodeReady, "every node to be Ready at its version", func(ctx context.Context) error {
		nodes, err := f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			has := node.Status.NodeInfo.KubeletVersion
			_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
			before, known := v.kubelets[node.Name]
			switch held := f.Info.Upgrade.ControlPlaneOnly; {
			case held && known && !controlPlane && has != before:
				return framework.GiveUp(fmt.Errorf("node %s has moved from %s to %s, though only the control plane was to",
					node.Name, before, has))
			case !held && release(has) != want:
				return framework.GiveUp(fmt.Errorf("node %s reports %s", node.Name, has))
			case !framework.NodeReady(&node):
				return fmt.Errorf("node %s is not Ready", node.Name)
			}
		}
		if len(nodes.Items) != len(v.kubelets) {
			return fmt.Errorf("there are %d nodes, and there were %d", len(nodes.Items), len(v.kubelets))
		}
		if takers := len(framework.SchedulableNodes(nodes.Items)); takers != v.schedulable {
			return fmt.Errorf("%d nodes take pods, and %d did", takers, v.schedulable)
		}
		return nil
	})
}

// Package dns tests the autoscaler that sizes the cluster's DNS by its nodes and cores.
package dns

import (
	"context"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// Register adds the specs to Ginkgo's tree. They share one ConfigMap, so each is
// either Serial or in the Ordered container, which runs in one process.
func Register() {
	framework.Describe("DNS autoscaler", framework.SIG("autoscaling"), framework.Feature(control.DNSAutoscaler),
		ginkgo.Ordered, parameterSpecs)
	framework.Describe("DNS autoscaler", framework.SIG("autoscaling"), framework.Feature(control.DNSAutoscaler),
		framework.Serial, clusterSizeSpecs)
}

func parameterSpecs() {
	f := framework.NewWithoutNamespace()
	var scaler *autoscaler
	ginkgo.BeforeEach(func(ctx context.Context) { scaler = borrowAutoscaler(ctx, f) })

	framework.It("follows linear parameters", func(ctx context.Context) {
		size := scaler.size(ctx)
		ginkgo.By("scaling by nodes")
		scaler.rescale(ctx)
		ginkgo.By("scaling by cores, where they ask for more than the nodes do")
		ratios := linear{NodesPerReplica: ratioFor(size.nodes, 2), CoresPerReplica: ratioFor(size.cores, scaler.anotherCount(ctx))}
		scaler.apply(ctx, ratios.params())
		ginkgo.By("stopping at the maximum")
		scaler.apply(ctx, linear{NodesPerReplica: ratioFor(size.nodes, 6), Max: scaler.anotherCount(ctx)}.params())
		ginkgo.By("keeping the minimum")
		scaler.apply(ctx, linear{NodesPerReplica: ratioFor(size.nodes, 1), Min: scaler.anotherCount(ctx)}.params())
	})

	framework.It("follows ladder parameters", func(ctx context.Context) {
		size := scaler.size(ctx)
		ginkgo.By("scaling by nodes")
		scaler.apply(ctx, ladder{NodesToReplicas: [][2]int{{0, 2}, {size.nodes, scaler.anotherCount(ctx)}, {size.nodes + 1, 5}}}.params())
		ginkgo.By("scaling by cores, where they ask for more than the nodes do")
		scaler.apply(ctx, ladder{
			NodesToReplicas: [][2]int{{0, 2}},
			CoresToReplicas: [][2]int{{0, 2}, {size.cores, scaler.anotherCount(ctx)}, {size.cores + 1, 5}},
		}.params())
	})

	framework.It("recreates its deleted ConfigMap and follows it", func(ctx context.Context) {
		scaler.rescale(ctx)
		gomega.Expect(scaler.configMaps().Delete(ctx, scaler.name, metav1.DeleteOptions{})).To(gomega.Succeed())
		var recreated *corev1.ConfigMap
		f.Await(ctx, control.DNSScale, "the autoscaler to recreate ConfigMap "+scaler.name, func(ctx context.Context) (err error) {
			recreated, err = scaler.configMaps().Get(ctx, scaler.name, metav1.GetOptions{})
			return err
		})
		scaler.awaitReplicas(ctx, recreated.Data)
		scaler.rescale(ctx)
	})

	framework.It("recovers from the deletion of its pod", func(ctx context.Context) {
		scaler.replacePods(ctx)
		scaler.rescale(ctx)
	})
}

func clusterSizeSpecs() {
	f := framework.NewWithoutNamespace()

	framework.It("follows the cluster as it grows and shrinks", func(ctx context.Context) {
		f.Require(control.Resize)
		scaler := borrowAutoscaler(ctx, f)
		before := scaler.size(ctx).nodes
		workers := len(slices.DeleteFunc(scaler.nodes(ctx), func(node corev1.Node) bool {
			_, isControlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
			return isControlPlane
		}))
		resize := func(ctx context.Context, added int) {
			ginkgo.GinkgoHelper()
			ginkgo.By(fmt.Sprintf("resizing to %d workers", workers+added))
			gomega.Expect(f.Control().Resize(ctx, workers+added)).To(gomega.Succeed())
			f.Await(ctx, control.NodeReady, fmt.Sprintf("%d schedulable nodes", before+added), func(ctx context.Context) error {
				nodes, err := f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
				if err != nil {
					return err
				}
				if now := sizeOf(nodes.Items, false).nodes; now != before+added {
					return fmt.Errorf("%d of %d", now, len(nodes.Items))
				}
				return nil
			})
		}

		halves := linear{NodesPerReplica: float64(before) / 2}.params() // two replicas now, and more with any new node
		scaler.apply(ctx, halves)
		ginkgo.DeferCleanup(func(ctx context.Context) { resize(ctx, 0) }, ginkgo.NodeTimeout(2*f.Info.Timeouts[control.NodeReady]))
		resize(ctx, 1)
		scaler.awaitReplicas(ctx, halves)

		step := ladder{NodesToReplicas: [][2]int{{0, 2}, {before + 1, scaler.anotherCount(ctx)}}}.params()
		scaler.apply(ctx, step)
		resize(ctx, 0)
		scaler.awaitReplicas(ctx, step)
	})

	framework.It("does not count a cordoned node", func(ctx context.Context) {
		scaler := borrowAutoscaler(ctx, f)
		node := f.RequireNodes(ctx, 2)[0].Name
		cordon := func(ctx context.Context, on bool) error {
			patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
			_, err := f.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}
		step := ladder{NodesToReplicas: [][2]int{{0, 2}, {scaler.size(ctx).nodes, scaler.anotherCount(ctx)}}}.params()
		scaler.apply(ctx, step)

		ginkgo.By("cordoning " + node)
		ginkgo.DeferCleanup(cordon, false, ginkgo.NodeTimeout(f.Info.Timeouts[control.Controller]))
		gomega.Expect(cordon(ctx, true)).To(gomega.Succeed())
		scaler.awaitReplicas(ctx, step)
	})
}

package disks

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const (
	controllerManager = "kube-controller-manager"
	// stayTime is twenty rounds of the attach/detach controller, which acts every 100ms.
	stayTime = 2 * time.Second
)

func disruptiveSpecs(f *framework.Framework) {
	const outOfService = "is taken from a stopped node once that has the out-of-service taint"
	framework.It(outOfService, framework.Serial, framework.Disruptive, func(ctx context.Context) {
		f.Require(control.StopNode)
		f.RequireVersion(ctx, "1.26")
		first, second := twoNodes(ctx, f)
		d, value, hasData := newDisk(ctx, f, "stranded", ""), rand.Text(), f.IsReal(control.Containers)
		pod := holder("stranded", first, d)
		if hasData {
			pod = writing(pod, value, d)
		}
		hold(ctx, f, pod, d)

		restore := stopNode(ctx, f, first)
		ginkgo.By("deleting the pod by force, since no kubelet will confirm its end")
		gomega.Expect(f.Client.CoreV1().Pods(f.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))).To(gomega.Succeed())
		createPod(ctx, f, holder("replacement", second, d))
		staying := d.String() + " to stay with " + first + ", which may still have it mounted"
		framework.Hold(ctx, stayTime, staying, func(ctx context.Context) error {
			return d.attached(ctx, first)
		})

		ginkgo.By("declaring the node out of service")
		gomega.Expect(setOutOfService(ctx, f, first, true)).To(gomega.Succeed())
		d.awaitDetached(ctx, first)
		f.AwaitReadyPods(ctx, "app=replacement", 1)
		d.awaitAttached(ctx, second)
		f.DeletePod(ctx, "replacement")
		d.awaitDetached(ctx, second)

		restore(ctx)
		d.awaitUnused(ctx, first)
		if hasData {
			d.expectContent(ctx, first, value)
		}
		d.remove(ctx, first)
	})

	const deletedMeanwhile = "is detached when the controller manager returns, if its pod was deleted meanwhile"
	framework.It(deletedMeanwhile, framework.Serial, framework.Disruptive, func(ctx context.Context) {
		f.Require(control.StopComponent)
		unwanted, wanted := newDisk(ctx, f, "unwanted", ""), newDisk(ctx, f, "wanted", "")
		node := hold(ctx, f, holder("leaves", anyNode, unwanted), unwanted)
		hold(ctx, f, holder("stays", node, wanted), wanted)
		before := framework.Must(wanted.attachment(ctx, node))

		restore := stopControllerManager(ctx, f)
		f.DeletePod(ctx, "leaves")
		unwanted.awaitUnused(ctx, node)
		framework.Hold(ctx, stayTime, unwanted.String()+" to stay attached while no controller runs", func(ctx context.Context) error {
			return unwanted.attached(ctx, node)
		})

		restore(ctx)
		what := "the controller manager to ask for the detach of " + unwanted.String()
		f.Await(ctx, control.Controller, what, func(ctx context.Context) error {
			attachment, err := unwanted.attachment(ctx, node)
			if attachment != nil && attachment.DeletionTimestamp == nil {
				return errors.New("nothing has deleted VolumeAttachment " + attachment.Name)
			}
			return err
		})
		unwanted.awaitDetached(ctx, node)
		gomega.Expect(wanted.attached(ctx, node)).To(gomega.Succeed(), "the disk whose pod stayed")
		gomega.Expect(wanted.attachment(ctx, node)).To(gomega.HaveField("UID", before.UID),
			"the disk whose pod stayed was detached and attached again")

		f.DeletePod(ctx, "stays")
		unwanted.remove(ctx, node)
		wanted.remove(ctx, node)
	})
}

// stopNode cuts a node's power, and returns what brings it back into service.
func stopNode(ctx context.Context, f *framework.Framework, name string) (restore func(context.Context)) {
	ginkgo.GinkgoHelper()
	restore = undoOnce(f, control.NodeReady, func(ctx context.Context) {
		ginkgo.By("starting node " + name)
		gomega.Expect(errors.Join(f.Control().StartNode(ctx, name), setOutOfService(ctx, f, name, false))).To(gomega.Succeed())
		f.Await(ctx, control.NodeReady, "node "+name+" to be Ready again", func(ctx context.Context) error {
			node, err := f.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil && !framework.NodeReady(node) {
				return errors.New("it is not Ready")
			}
			return err
		})
	})
	ginkgo.By("stopping node " + name)
	gomega.Expect(f.Control().StopNode(ctx, name)).To(gomega.Succeed())
	return restore
}

func stopControllerManager(ctx context.Context, f *framework.Framework) (restore func(context.Context)) {
	ginkgo.GinkgoHelper()
	restore = undoOnce(f, control.Controller, func(ctx context.Context) {
		ginkgo.By("starting " + controllerManager)
		gomega.Expect(f.Control().StartComponent(ctx, controllerManager)).To(gomega.Succeed())
	})
	ginkgo.By("stopping " + controllerManager)
	gomega.Expect(f.Control().StopComponent(ctx, controllerManager)).To(gomega.Succeed())
	return restore
}

// undoOnce returns undo, and runs it after the spec unless the spec has run it to its end.
func undoOnce(f *framework.Framework, wait control.Wait, undo func(context.Context)) func(context.Context) {
	done := false
	once := func(ctx context.Context) {
		if !done {
			undo(ctx)
			done = true
		}
	}
	ginkgo.DeferCleanup(once, ginkgo.NodeTimeout(2*f.Info.Timeouts[wait]))
	return once
}

func setOutOfService(ctx context.Context, f *framework.Framework, name string, tainted bool) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := f.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
		if tainted {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
				Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute,
			})
		}
		_, err = f.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

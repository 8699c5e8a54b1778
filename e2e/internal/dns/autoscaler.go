package dns

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const namespace = metav1.NamespaceSystem

// autoscaler is the cluster's DNS autoscaler, as the API shows it.
type autoscaler struct {
	f    *framework.Framework
	name string // of its ConfigMap
}

// borrowAutoscaler finds the autoscaler at rest, and leaves it so, with its own parameters, after the spec.
func borrowAutoscaler(ctx context.Context, f *framework.Framework) *autoscaler {
	ginkgo.GinkgoHelper()
	f.Require(control.DNSAutoscaler)
	for _, name := range knownNames() {
		a := &autoscaler{f, name}
		original, err := a.configMaps().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		gomega.Expect(err).To(gomega.Succeed())
		a.awaitReplicas(ctx, original.Data)
		ginkgo.DeferCleanup(func(ctx context.Context) { a.apply(ctx, original.Data) },
			ginkgo.NodeTimeout(f.Info.Timeouts[control.Controller]+2*f.Info.Timeouts[control.DNSScale]))
		return a
	}
	ginkgo.Fail(fmt.Sprintf("the cluster is said to have a DNS autoscaler, but %s has none of the ConfigMaps %v", namespace, knownNames()))
	return nil
}

// knownNames are what the autoscaler's ConfigMap, and its pods' k8s-app label, may be.
func knownNames() []string { return []string{"coredns-autoscaler", "kube-dns-autoscaler"} }

func (a *autoscaler) configMaps() typedcorev1.ConfigMapInterface {
	return a.f.Client.CoreV1().ConfigMaps(namespace)
}

// apply sets the parameters and waits for their effect.
func (a *autoscaler) apply(ctx context.Context, p params) {
	ginkgo.GinkgoHelper()
	a.f.Await(ctx, control.Controller, fmt.Sprintf("ConfigMap %s to take the parameters %v", a.name, p), func(ctx context.Context) error {
		config, err := a.configMaps().Get(ctx, a.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: a.name}, Data: p}
			_, err = a.configMaps().Create(ctx, configMap, metav1.CreateOptions{})
		} else if err == nil {
			config.Data = p
			_, err = a.configMaps().Update(ctx, config, metav1.UpdateOptions{})
		}
		return err
	})
	a.awaitReplicas(ctx, p)
}

// awaitReplicas counts the nodes at each look, since others may be changing them.
func (a *autoscaler) awaitReplicas(ctx context.Context, p params) {
	ginkgo.GinkgoHelper()
	what := fmt.Sprintf("the DNS replicas to follow the autoscaler's parameters %v", p)
	a.f.Await(ctx, control.DNSScale, what, func(ctx context.Context) error {
		nodes, err := a.f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		want, err := p.replicas(nodes.Items)
		if err != nil {
			return framework.GiveUp(err)
		}
		got, err := a.replicas(ctx)
		if size := sizeOf(nodes.Items, false); err == nil && got != want {
			return fmt.Errorf("%d replicas, where %d schedulable nodes with %d cores call for %d", got, size.nodes, size.cores, want)
		}
		return err
	})
}

func (a *autoscaler) replicas(ctx context.Context) (int, error) {
	list, err := a.f.Client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
	if err != nil {
		return 0, err
	}
	if len(list.Items) != 1 {
		return 0, framework.GiveUp(fmt.Errorf("%d Deployments in %s are labelled k8s-app=kube-dns, and one should be",
			len(list.Items), namespace))
	}
	return int(*list.Items[0].Spec.Replicas), nil
}

// anotherCount returns a number of replicas that the cluster does not have now:
// with the same number, an autoscaler that did nothing would pass.
func (a *autoscaler) anotherCount(ctx context.Context) int {
	ginkgo.GinkgoHelper()
	if framework.Must(a.replicas(ctx)) == 3 {
		return 4
	}
	return 3
}

func (a *autoscaler) nodes(ctx context.Context) []corev1.Node {
	ginkgo.GinkgoHelper()
	return framework.Must(a.f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).Items
}

func (a *autoscaler) size(ctx context.Context) size {
	ginkgo.GinkgoHelper()
	return sizeOf(a.nodes(ctx), false)
}

// rescale proves that the autoscaler is at work.
func (a *autoscaler) rescale(ctx context.Context) {
	ginkgo.GinkgoHelper()
	a.apply(ctx, linear{NodesPerReplica: ratioFor(a.size(ctx).nodes, a.anotherCount(ctx))}.params())
}

// replacePods deletes the autoscaler's pods. It waits until they are gone, so that what follows is their successor's work.
func (a *autoscaler) replacePods(ctx context.Context) {
	ginkgo.GinkgoHelper()
	pods := a.f.Client.CoreV1().Pods(namespace)
	own := metav1.ListOptions{LabelSelector: fmt.Sprintf("k8s-app in (%s,%s)", knownNames()[0], knownNames()[1])}
	old := framework.Must(pods.List(ctx, own)).Items
	gomega.Expect(old).NotTo(gomega.BeEmpty(), "the autoscaler should have a pod with %s", own.LabelSelector)
	for _, pod := range old {
		gomega.Expect(framework.IgnoreNotFound(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))).To(gomega.Succeed())
		a.f.Await(ctx, control.PodDelete, "the autoscaler's pod "+pod.Name+" to be gone", func(ctx context.Context) error {
			return framework.Gone(pods.Get(ctx, pod.Name, metav1.GetOptions{}))
		})
	}
	a.f.Await(ctx, control.PodStart, "the autoscaler to have a new pod", func(ctx context.Context) error {
		list, err := pods.List(ctx, own)
		if err == nil && !slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return framework.PodReady(&pod) }) {
			return errors.New("none is Ready")
		}
		return err
	})
}

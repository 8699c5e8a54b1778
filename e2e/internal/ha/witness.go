package ha

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// witness leaves an object and a workload at every step, and finds all earlier ones again.
type witness struct {
	f      *framework.Framework
	nodes  []string             // those that were Ready at the start
	stored map[string]string    // each ConfigMap's random value
	pods   map[string]types.UID // each Deployment's pod
}

func newWitness(ctx context.Context, f *framework.Framework) *witness {
	w := &witness{f: f, stored: map[string]string{}, pods: map[string]types.UID{}}
	for _, node := range f.RequireNodes(ctx, 1) {
		w.nodes = append(w.nodes, node.Name)
	}
	return w
}

func (w *witness) check(ctx context.Context, replicas []control.Replica) {
	ginkgo.GinkgoHelper()
	f, name, value := w.f, fmt.Sprint("step-", len(w.stored)), rand.Text()
	gomega.Expect(f.Control().Replicas(ctx)).To(gomega.ConsistOf(replicas), "the deployer's list of replicas")

	// A connection to a replica that has just left may still fail once.
	pod := framework.IdlePod(name)
	f.Await(ctx, control.ReplicaChange, "the control plane to store ConfigMap and Deployment "+name, func(ctx context.Context) error {
		_, err := f.Client.CoreV1().ConfigMaps(f.Namespace).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: pod.ObjectMeta, Data: map[string]string{"value": value},
		}, metav1.CreateOptions{})
		if err == nil || apierrors.IsAlreadyExists(err) {
			_, err = f.Client.AppsV1().Deployments(f.Namespace).Create(ctx, &appsv1.Deployment{
				ObjectMeta: pod.ObjectMeta,
				Spec: appsv1.DeploymentSpec{
					Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: framework.Template(pod),
				},
			}, metav1.CreateOptions{})
		}
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
	w.stored[name] = value

	what := fmt.Sprintf("%d API servers to answer at the endpoint, each with every stored object", len(replicas))
	f.Await(ctx, control.ReplicaChange, what, func(ctx context.Context) error {
		return onEveryServer(ctx, f.Config, len(replicas), w.findStored)
	})
	f.Await(ctx, control.NodeReady, "the nodes to be Ready", w.nodesReady)
	w.pods[name] = f.AwaitReadyPods(ctx, "app="+name, 1)[0].UID
	for _, pod := range f.AwaitReadyPods(ctx, "app", len(w.pods)) {
		gomega.Expect(pod.UID).To(gomega.Equal(w.pods[pod.Labels["app"]]),
			"the pod of Deployment %s should have lived through the change", pod.Labels["app"])
	}
}

func (w *witness) findStored(ctx context.Context, client kubernetes.Interface) error {
	list, err := client.CoreV1().ConfigMaps(w.f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app"})
	if err != nil {
		return err
	}
	found := map[string]string{}
	for _, config := range list.Items {
		found[config.Name] = config.Data["value"]
	}
	if !maps.Equal(found, w.stored) {
		return framework.GiveUp(fmt.Errorf("it has the ConfigMaps %v, and we stored %v", found, w.stored))
	}
	return nil
}

func (w *witness) nodesReady(ctx context.Context) error {
	list, err := w.f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	ready := map[string]bool{}
	for _, node := range list.Items {
		ready[node.Name] = framework.NodeReady(&node)
	}
	for _, name := range w.nodes {
		if !ready[name] {
			return fmt.Errorf("node %s is not", name)
		}
	}
	return nil
}

package upgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const replicas = 2

func selecting(pod *corev1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: pod.Labels}
}

// deploy runs replicas of pod. Where they have another node to move to, a budget keeps one of them Ready.
func deploy(ctx context.Context, f *framework.Framework, pod *corev1.Pod) (budgeted bool) {
	ginkgo.GinkgoHelper()
	meta := metav1.ObjectMeta{Name: pod.Name}
	framework.Must(f.Client.AppsV1().Deployments(f.Namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: meta,
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selecting(pod), Template: framework.Template(pod)},
	}, metav1.CreateOptions{}))
	if budgeted = len(f.RequireNodes(ctx, 1)) > 1; budgeted {
		framework.Must(f.Client.PolicyV1().PodDisruptionBudgets(f.Namespace).Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selecting(pod), MinAvailable: new(intstr.FromInt32(1))},
		}, metav1.CreateOptions{}))
	}
	f.AwaitReadyPods(ctx, "app="+pod.Name, replicas)
	return budgeted
}

type deployment struct {
	budgeted    bool
	fewestReady int
	fewestSeen  string // when that was, and what the pods were doing
	replicaSet  types.UID
}

func (d *deployment) setUp(ctx context.Context, f *framework.Framework) {
	d.budgeted, d.fewestReady = deploy(ctx, f, framework.IdlePod("deployment")), replicas
	d.replicaSet = f.AwaitReadyPods(ctx, "app=deployment", replicas)[0].OwnerReferences[0].UID
}

func (d *deployment) look(ctx context.Context, f *framework.Framework) {
	pods, err := f.Client.CoreV1().Pods(f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=deployment"})
	if err != nil {
		return
	}
	ready := 0
	for i := range pods.Items {
		if framework.PodReady(&pods.Items[i]) {
			ready++
		}
	}
	if ready >= d.fewestReady {
		return
	}
	d.fewestReady, d.fewestSeen = ready, "at "+time.Now().Format(time.TimeOnly)
	for _, pod := range pods.Items {
		d.fewestSeen += fmt.Sprintf("\n%s on %q was %s (being deleted: %t): %+v",
			pod.Name, pod.Spec.NodeName, pod.Status.Phase, pod.DeletionTimestamp != nil, pod.Status.Conditions)
	}
}

func (d *deployment) check(ctx context.Context, f *framework.Framework) {
	if d.budgeted {
		gomega.Expect(d.fewestReady).To(gomega.BeNumerically(">=", 1),
			"the fewest pods that were Ready during the upgrade, under a budget that keeps one, %s", d.fewestSeen)
	}
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas+1)
	framework.Must(f.Client.AppsV1().Deployments(f.Namespace).Patch(ctx, "deployment", types.MergePatchType, patch, metav1.PatchOptions{}))
	for _, pod := range f.AwaitReadyPods(ctx, "app=deployment", replicas+1) {
		gomega.Expect(pod.OwnerReferences[0].UID).To(gomega.Equal(d.replicaSet),
			"the ReplicaSet of pod %s: an upgrade must not start a rollout", pod.Name)
	}
}

type statefulSet struct{}

func (statefulSet) setUp(ctx context.Context, f *framework.Framework) {
	pod := framework.IdlePod("stateful")
	framework.Must(f.Client.AppsV1().StatefulSets(f.Namespace).Create(ctx, &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec: appsv1.StatefulSetSpec{
			ServiceName: pod.Name, Replicas: new(int32(replicas)), Selector: selecting(pod), Template: framework.Template(pod),
		},
	}, metav1.CreateOptions{}))
	f.AwaitReadyPods(ctx, "app=stateful", replicas)
}

func (statefulSet) check(ctx context.Context, f *framework.Framework) {
	ready := f.AwaitReadyPods(ctx, "app=stateful", replicas)
	gomega.Expect(ready).To(gomega.ConsistOf(gomega.HaveField("Name", "stateful-0"), gomega.HaveField("Name", "stateful-1")))
}

type daemonSet struct{}

func (d daemonSet) setUp(ctx context.Context, f *framework.Framework) {
	pod := framework.IdlePod("daemon")
	framework.Must(f.Client.AppsV1().DaemonSets(f.Namespace).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       appsv1.DaemonSetSpec{Selector: selecting(pod), Template: framework.Template(pod)},
	}, metav1.CreateOptions{}))
	d.check(ctx, f)
}

func (daemonSet) check(ctx context.Context, f *framework.Framework) {
	f.Await(ctx, control.PodStart, "a Ready pod of the DaemonSet on every node that takes pods", func(ctx context.Context) error {
		pods, err := f.Client.CoreV1().Pods(f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=daemon"})
		if err != nil {
			return err
		}
		ready := map[string]bool{}
		for i := range pods.Items {
			ready[pods.Items[i].Spec.NodeName] = ready[pods.Items[i].Spec.NodeName] || framework.PodReady(&pods.Items[i])
		}
		nodes, err := f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		takers := framework.SchedulableNodes(nodes.Items)
		for _, node := range takers {
			if !ready[node.Name] {
				return fmt.Errorf("node %s has none", node.Name)
			}
		}
		if len(takers) == 0 {
			return fmt.Errorf("none of %d nodes takes pods", len(nodes.Items))
		}
		return nil
	})
}

// jobs is one Job that runs throughout, and one that is suspended until afterwards.
type jobs struct{}

func (jobs) setUp(ctx context.Context, f *framework.Framework) {
	podsBySuspension := map[bool]*corev1.Pod{
		false: framework.IdlePod("running"), true: framework.Pod("suspended", framework.Busybox(), "true"),
	}
	for suspended, pod := range podsBySuspension {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		framework.Must(f.Client.BatchV1().Jobs(f.Namespace).Create(ctx, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
			// Each drain that finds its pod counts as a failure.
			Spec: batchv1.JobSpec{Suspend: &suspended, BackoffLimit: new(int32(1000)), Template: framework.Template(pod)},
		}, metav1.CreateOptions{}))
	}
	f.AwaitReadyPods(ctx, "app=running", 1)
}

func (jobs) check(ctx context.Context, f *framework.Framework) {
	client := f.Client.BatchV1().Jobs(f.Namespace)
	framework.Must(client.Patch(ctx, "suspended", types.MergePatchType, []byte(`{"spec": {"suspend": false}}`), metav1.PatchOptions{}))
	f.Await(ctx, control.PodStart, "the resumed Job to complete", func(ctx context.Context) error {
		job, err := client.Get(ctx, "suspended", metav1.GetOptions{})
		if err == nil && job.Status.CompletionTime == nil {
			return fmt.Errorf("%d pods are active, and %d have failed", job.Status.Active, job.Status.Failed)
		}
		return err
	})
	f.AwaitReadyPods(ctx, "app=running", 1)
}

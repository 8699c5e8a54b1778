package performance

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/e2e/framework"
)

// group is a Deployment.
type group struct {
	namespace, name string
	size            int
}

// split divides total into parts that differ by at most one.
func split(total, parts int) []int {
	shares := make([]int, parts)
	for i := range shares {
		shares[i] = (total + i) / parts
	}
	return shares
}

// mixedGroups puts up to a quarter of the pods in groups of 250, as many in groups of 30, and the rest in groups of 5.
func mixedGroups(namespace string, pods int) []group {
	var groups []group
	left := pods
	add := func(size int) {
		groups, left = append(groups, group{namespace, fmt.Sprintf("load-%d", len(groups)), size}), left-size
	}
	for _, size := range []int{250, 30} {
		for range pods / 4 / size {
			add(size)
		}
	}
	for left > 0 {
		add(min(5, left))
	}
	return groups
}

func (t *trial) pod(name string) *corev1.Pod {
	pod := framework.IdlePod(name)
	pod.Labels[trialLabel] = t.f.Namespace
	if t.hollow {
		pod.Spec.NodeSelector = map[string]string{hollowLabel: "true"}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: hollowLabel, Operator: corev1.TolerationOpExists}}
	}
	return pod
}

func (t *trial) createPod(ctx context.Context, namespace, name string) {
	framework.Must(t.f.Client.CoreV1().Pods(namespace).Create(ctx, t.pod(name), metav1.CreateOptions{}))
}

func (t *trial) create(ctx context.Context, g group) {
	pod := t.pod(g.name)
	framework.Must(t.f.Client.AppsV1().Deployments(g.namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: g.name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(g.size)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: framework.Template(pod),
		},
	}, metav1.CreateOptions{}))
}

func (t *trial) scale(ctx context.Context, g group) {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, g.size)
	framework.Must(t.f.Client.AppsV1().Deployments(g.namespace).Patch(ctx, g.name, types.MergePatchType, patch, metav1.PatchOptions{}))
}

func (t *trial) remove(ctx context.Context, g group) {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	framework.Must(g, t.f.Client.AppsV1().Deployments(g.namespace).Delete(ctx, g.name, options))
}

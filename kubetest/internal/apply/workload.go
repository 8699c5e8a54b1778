package apply

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubetest/kubetest/internal/kube"
)

// workloadReadiness goes by the pods as well as the status, which lags behind them.
func (r *rollout) workloadReadiness(ctx context.Context, it *item, live *object) (p *problem) {
	defer func() { it.changed = it.changed || p != nil }()
	observed, found, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if !it.runsOnce() && (!found || observed < live.GetGeneration()) {
		return &problem{text: "its controller has not seen it yet"}
	}
	pods, isCurrent, err := r.podsOf(ctx, it.address, live)
	if err != nil {
		return r.refusal(ctx, err)
	}
	it.pods = pods
	for _, pod := range pods {
		// A Deployment replaces the pods of an old template by itself, and would only make them again.
		if it.stale[pod.UID] && pod.DeletionTimestamp == nil && (it.groupKind() != deploymentKind || isCurrent(&pod)) {
			if err := r.delete(ctx, podAddress(&pod), pod.UID, ""); err != nil {
				return r.refusal(ctx, err)
			}
			p = &problem{text: "its pods are being replaced"}
		}
	}
	if p != nil {
		return p
	}
	return r.judge(ctx, it, live, isCurrent)
}

func (r *rollout) judge(ctx context.Context, it *item, live *object, isCurrent func(*corev1.Pod) bool) *problem {
	if it.groupKind() == jobKind {
		if p, ended := jobOutcome(live, it.pods); ended {
			return p
		}
	}
	var worst *problem
	var ready int64
	for i := range it.pods {
		pod := &it.pods[i]
		var p *problem
		switch {
		case pod.DeletionTimestamp != nil:
			it.leaving[podAddress(pod)] = true
			p = &problem{text: "the old pod " + pod.Name + " has not stopped", pod: pod}
		case it.groupKind() != podKind && kube.PodEnded(pod):
			continue // its controller makes another, or gives up
		case isCurrent(pod):
			p = r.podProblem(ctx, it, pod)
		}
		if p == nil && kube.PodReady(pod) {
			ready++
		}
		if p != nil && (worst == nil || p.kind > worst.kind || p.kind == worst.kind && p.exits > worst.exits) {
			worst = p
		}
	}
	switch failure := condition(live, "ReplicaFailure"); {
	case worst != nil, it.groupKind() == podKind:
		return worst
	case failure.Status == "True":
		return r.blameWebhook(ctx, failure.Message)
	case len(it.pods) == 0 && it.groupKind() != deploymentKind:
		if p := r.failedCreation(ctx, it, live); p != nil {
			return p
		}
	}
	if it.groupKind() == jobKind {
		return &problem{text: "it has not completed"}
	}
	if p := generalReadiness(live); p != nil {
		return &problem{text: p.text} // a missed progress deadline may be an earlier version's
	}
	wanted, found, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if !found {
		wanted, _, _ = unstructured.NestedInt64(live.Object, "status", "desiredNumberScheduled")
	}
	if ready < wanted {
		return &problem{text: fmt.Sprintf("%d of %d pods are ready", ready, wanted)}
	}
	return nil
}

// failedCreation quotes a controller that says only in an event why it can make no pod.
func (r *rollout) failedCreation(ctx context.Context, it *item, live *object) *problem {
	if it.groupKind() != jobKind && generalReadiness(live) == nil {
		return nil
	}
	for _, event := range slices.Backward(r.events(ctx, it.address)) {
		if event.Reason == "FailedCreate" && event.InvolvedObject.UID == live.GetUID() {
			return r.blameWebhook(ctx, event.Message)
		}
	}
	return nil
}

func selectorOf(live *object) (string, error) {
	var selector metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector)
	return metav1.FormatLabelSelector(&selector), err
}

// podsOf returns a workload's pods, and a test for those of its present template.
func (s *session) podsOf(ctx context.Context, a address, live *object) (_ []corev1.Pod, isCurrent func(*corev1.Pod) bool, err error) {
	if a.groupKind() == podKind {
		pod, err := as[corev1.Pod](live)
		return []corev1.Pod{*pod}, func(*corev1.Pod) bool { return true }, err
	}
	var selected metav1.ListOptions
	if selected.LabelSelector, err = selectorOf(live); err != nil {
		return nil, nil, err
	}
	pods, err := s.server.CoreV1().Pods(a.Namespace).List(ctx, selected)
	if err != nil {
		return nil, nil, err
	}
	owners, label, value := []metav1.Object{live}, "", ""
	switch a.Kind {
	case "StatefulSet":
		label, value = "controller-revision-hash", text(live, "status.updateRevision")
	case "DaemonSet":
		label, value = "pod-template-generation", live.GetAnnotations()["deprecated.daemonset.template.generation"]
	case "Deployment":
		sets, err := s.server.AppsV1().ReplicaSets(a.Namespace).List(ctx, selected)
		if err != nil {
			return nil, nil, err
		}
		const revision = "deployment.kubernetes.io/revision"
		label = "pod-template-hash"
		for _, set := range sets.Items {
			if !metav1.IsControlledBy(&set, live) {
				continue
			}
			owners = append(owners, &set)
			if set.Annotations[revision] == live.GetAnnotations()[revision] {
				value = set.Labels[label]
			}
		}
	}
	own := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(owners, func(owner metav1.Object) bool { return metav1.IsControlledBy(&pod, owner) })
	})
	return own, func(pod *corev1.Pod) bool { return pod.Labels[label] == value }, nil
}

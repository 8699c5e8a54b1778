package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// settleTime is how long a container without a readiness probe must run. It is Ready from its first moment, even if it is about to exit.
const settleTime = time.Second

// workloadReadiness goes by the pods as well as the status, which lags behind them.
func (r *rollout) workloadReadiness(ctx context.Context, it *item, live *object) *problem {
	if generation, found, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration"); !runsOnce(it) && (!found || generation < live.GetGeneration()) {
		return &problem{text: "its controller has not seen it yet"}
	}
	pods, isCurrent, err := r.podsOf(ctx, it, live)
	if err != nil {
		return refusal(err)
	}
	stale := it.stale
	it.stale = false
	p := r.judge(ctx, it, live, pods, isCurrent)
	if p == nil || !p.limit.set || !stale {
		return p
	}
	// What failed before this apply gets a new start: it may have been mended, and would be backing off.
	if runsOnce(it) && it.manifest != nil {
		return r.recreate(ctx, it)
	}
	for _, pod := range pods {
		if !runsOnce(it) && !isReady(&pod) {
			if err := r.server.delete(ctx, podAddress(pod.Namespace, pod.Name)); err != nil {
				return refusal(err)
			}
		}
	}
	return &problem{text: "its failing pods are being replaced"}
}

func (r *rollout) judge(ctx context.Context, it *item, live *object, pods []corev1.Pod, isCurrent func(*corev1.Pod) bool) *problem {
	isJob := it.groupKind() == "Job.batch"
	if isJob {
		if p, ended := jobOutcome(live, pods); ended {
			return p
		}
	}
	var waiting *problem
	var ready int64
	for i := range pods {
		pod := &pods[i]
		var p *problem
		switch {
		case pod.DeletionTimestamp != nil:
			it.leaving[podAddress(pod.Namespace, pod.Name)] = true
			p = &problem{text: "the old pod " + pod.Name + " has not stopped", pod: pod}
		case it.groupKind() != "Pod" && hasEnded(pod):
			continue // its controller makes another, or gives up
		case isCurrent(pod):
			p = r.podProblem(ctx, it, pod)
		}
		if p == nil && isReady(pod) {
			ready++
		}
		if p != nil && (waiting == nil || p.limit.set && !waiting.limit.set) {
			waiting = p
		}
	}
	failure := condition(live, "ReplicaFailure")
	switch {
	case waiting != nil, it.groupKind() == "Pod":
		return waiting
	case strings.Contains(failure.Message, "failed calling webhook"):
		return &problem{text: failure.Message} // its controller tries again, ever more slowly
	case failure.Status == "True":
		return &problem{text: failure.Message, limit: r.inputLimit()}
	case isJob:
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

func jobOutcome(live *object, pods []corev1.Pod) (p *problem, ended bool) {
	if failed := condition(live, "Failed"); failed.Status == "True" {
		p = &problem{text: "it failed: " + failed.Message, limit: certain()}
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }); i >= 0 {
			last := failedPod(&pods[i])
			p.text, p.pod, p.container = p.text+"; "+last.text, last.pod, last.container
		}
		return p, true
	}
	return nil, condition(live, "Complete").Status == "True" || condition(live, "Suspended").Status == "True"
}

// podsOf returns a workload's pods, and a test for those of its present template.
func (r *rollout) podsOf(ctx context.Context, it *item, live *object) (pods []corev1.Pod, isCurrent func(*corev1.Pod) bool, err error) {
	if it.groupKind() == "Pod" {
		pod, err := as[corev1.Pod](live)
		return []corev1.Pod{*pod}, func(*corev1.Pod) bool { return true }, err
	}
	var selector metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector); err != nil {
		return nil, nil, err
	}
	labels := metav1.FormatLabelSelector(&selector)
	if pods, err = list[corev1.Pod](ctx, r.server, podAddress(it.Namespace, ""), "labelSelector", labels); err != nil {
		return nil, nil, err
	}
	owners, label, value := []metav1.Object{live}, "", ""
	switch it.Kind {
	case "StatefulSet":
		label, value = "controller-revision-hash", text(live, "status.updateRevision")
	case "DaemonSet":
		label, value = "pod-template-generation", live.GetAnnotations()["deprecated.daemonset.template.generation"]
	case "Deployment":
		sets, err := list[metav1.PartialObjectMetadata](ctx, r.server, replicaSetAddress(it.Namespace, ""), "labelSelector", labels)
		if err != nil {
			return nil, nil, err
		}
		const revision = "deployment.kubernetes.io/revision"
		label = "pod-template-hash"
		for _, set := range sets {
			if metav1.IsControlledBy(&set, live) {
				if owners = append(owners, &set); set.Annotations[revision] == live.GetAnnotations()[revision] {
					value = set.Labels[label]
				}
			}
		}
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(owners, func(owner metav1.Object) bool { return metav1.IsControlledBy(&pod, owner) })
	})
	return pods, func(pod *corev1.Pod) bool { return pod.Labels[label] == value }, nil
}

func replicaSetAddress(namespace, name string) address {
	return address{"apps/v1", "ReplicaSet", "replicasets", namespace, name}
}

package apply

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubetest/kubetest/artifacts/events"
)

// jobReadiness reads the Job through a list, whose version lets lastState pick up where this look left off.
func (r *rollout) jobReadiness(ctx context.Context, it *item) *problem {
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", it.Name).String()}
	found, err := r.at(it.address).List(ctx, byName)
	switch {
	case err != nil:
		return r.refusal(ctx, err)
	case len(found.Items) > 0 && (it.live == nil || it.mode == watched || found.Items[0].GetUID() == it.live.GetUID()):
		it.live, it.version = &found.Items[0], found.GetResourceVersion()
		return r.workloadReadiness(ctx, it, it.live)
	case it.live == nil:
		return nil
	}
	byName.ResourceVersion = it.version
	last := r.lastState(ctx, it.address, byName)
	if last == nil {
		return &problem{text: "it was deleted, and the server no longer knows how it ended", kind: final, class: events.Infrastructure}
	}
	if p, ended := jobOutcome(last, it.pods); ended {
		return p
	}
	return &problem{text: "it was deleted before it had completed", kind: final}
}

// lastState returns an object as it was when it was deleted, as a Job is at once if its TTL says so.
func (r *rollout) lastState(ctx context.Context, a address, since metav1.ListOptions) *object {
	changes, err := r.at(a).Watch(ctx, since)
	if err != nil {
		return nil
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if last, ok := change.Object.(*object); ok && change.Type == watch.Deleted {
			return last
		}
	}
	return nil
}

func jobOutcome(live *object, pods []corev1.Pod) (p *problem, ended bool) {
	for _, kind := range []string{"Failed", "FailureTarget"} {
		failed := condition(live, kind)
		if failed.Status != "True" {
			continue
		}
		p = &problem{text: "it failed: " + failed.Message, kind: final}
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }); i >= 0 {
			last := failedPod(&pods[i])
			p.text, p.pod, p.container = p.text+"; "+last.text, last.pod, last.container
		}
		return p, true
	}
	return nil, condition(live, "Complete").Status == "True" || condition(live, "Suspended").Status == "True"
}

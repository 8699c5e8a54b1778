package hollow

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// resize grants a change of a pod's resources in place, if the node has room for it.
func (t *turn) resize(ctx context.Context) error {
	changed := func(m member) bool { return !equality.Semantic.DeepEqual(m.resources, m.spec.Resources) }
	if !slices.ContainsFunc(t.members, changed) && equality.Semantic.DeepEqual(t.resources, t.pod.Spec.Resources) {
		t.resizePending = complaint{}
		return nil
	}
	pending, err := t.host.reserve(ctx, t.pod, forResize)
	if err != nil {
		return err
	}
	if pending.reason != "" && pending.reason != t.resizePending.reason {
		t.host.event(t.pod, nil, corev1.EventTypeWarning, "Resize"+pending.reason, pending.message)
	}
	switch t.resizePending = pending; pending.reason {
	case corev1.PodReasonDeferred:
		t.wake = earlier(t.wake, t.now.Add(time.Second))
		return nil
	case corev1.PodReasonInfeasible:
		return nil
	}
	for _, m := range t.members {
		if m.process != nil && resizeRestarts(m) {
			t.replace(m, fmt.Sprintf("Container %s resize requires restart", m.name))
		}
		m.resources = m.spec.Resources
	}
	t.resources = t.pod.Spec.Resources
	t.host.event(t.pod, nil, corev1.EventTypeNormal, "ResizeCompleted", "Pod resize completed")
	return nil
}

func resizeRestarts(m member) bool {
	return slices.ContainsFunc(m.spec.ResizePolicy, func(policy corev1.ContainerResizePolicy) bool {
		name, old, asked := policy.ResourceName, m.resources, m.spec.Resources
		return policy.RestartPolicy == corev1.RestartContainer &&
			(!old.Requests[name].Equal(asked.Requests[name]) || !old.Limits[name].Equal(asked.Limits[name]))
	})
}

package hollow

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// complaint is why a condition is false. The zero value means that it is true.
type complaint struct{ reason, message string }

func (t *turn) setConditions() {
	var incomplete, unready []string
	for i, status := range t.status.InitContainerStatuses {
		c := &t.pod.Spec.InitContainers[i]
		if !initDone(c, status) {
			incomplete = append(incomplete, c.Name)
		}
		if initRole(c) == sidecarContainer && !status.Ready {
			unready = append(unready, c.Name)
		}
	}
	for _, status := range t.status.ContainerStatuses {
		if !status.Ready {
			unready = append(unready, status.Name)
		}
	}

	var sandbox, initialized, containers complaint
	if t.status.PodIP == "" || ended(t.status.Phase) {
		sandbox.reason = "NoSandbox"
	}
	if len(incomplete) > 0 {
		initialized = complaint{"ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", incomplete)}
	}
	switch {
	case t.status.Phase == corev1.PodSucceeded:
		containers.reason = "PodCompleted"
	case t.status.Phase == corev1.PodFailed:
		containers.reason = "PodFailed"
	case len(unready) > 0:
		containers = complaint{"ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)}
	}
	ready := containers
	for _, gate := range t.pod.Spec.ReadinessGates {
		if c := t.condition(gate.ConditionType); ready.reason == "" && (c == nil || c.Status != corev1.ConditionTrue) {
			ready = complaint{"ReadinessGatesNotReady", fmt.Sprintf("the readiness gate %q is not true", gate.ConditionType)}
		}
	}
	t.setCondition(corev1.PodReadyToStartContainers, sandbox)
	t.setCondition(corev1.PodInitialized, initialized)
	t.setCondition(corev1.PodReady, ready)
	t.setCondition(corev1.ContainersReady, containers)
	t.setCondition(corev1.PodScheduled, complaint{})
}

func (t *turn) setCondition(kind corev1.PodConditionType, why complaint) {
	status := corev1.ConditionTrue
	if why.reason != "" {
		status = corev1.ConditionFalse
	}
	c := t.condition(kind)
	if c == nil {
		t.status.Conditions = append(t.status.Conditions, corev1.PodCondition{Type: kind})
		c = t.condition(kind)
	}
	if c.Status != status {
		c.Status, c.LastTransitionTime = status, t.stamp()
	}
	c.Reason, c.Message = why.reason, why.message
}

package hollow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// conditions returns a pod's conditions, in a kubelet's order and words.
func (t *turn) conditions(phase corev1.PodPhase) []corev1.PodCondition {
	list := foreignConditions(t.pod)
	add := func(kind corev1.PodConditionType, holds bool, why complaint) {
		c := newCondition(t.pod, kind, holds, why, t.now)
		if t.features.generation {
			c.ObservedGeneration = t.pod.Generation
		}
		list = append(list, c)
	}
	var incomplete, unready []string
	mayRestartAll := false
	for _, m := range t.members {
		if !t.initialized && (m.role == initContainer && !m.succeeded() || m.role == sidecarContainer && !m.started) {
			incomplete = append(incomplete, m.name)
		}
		if (m.role == mainContainer || m.role == sidecarContainer) && !m.ready {
			unready = append(unready, m.name)
		}
		mayRestartAll = mayRestartAll || slices.ContainsFunc(m.spec.RestartPolicyRules, func(rule corev1.ContainerRestartRule) bool {
			return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
		})
	}
	over := map[corev1.PodPhase]complaint{corev1.PodSucceeded: {reason: "PodCompleted"}, corev1.PodFailed: {reason: "PodFailed"}}[phase]
	pending := slices.ContainsFunc(t.members, func(m member) bool { return m.role == mainContainer && m.id == "" })
	if pending && t.failure.reason == "" && !t.workIsOver() {
		over = complaint{} // a kubelet fails a pod that is deleted while Pending without another look at its conditions
	}

	if t.resizePending.reason != "" && !ended(phase) {
		add(corev1.PodResizePending, true, t.resizePending)
	}
	if t.features.sandboxCondition {
		add(corev1.PodReadyToStartContainers, t.podIP != "" && !ended(phase), complaint{})
	}
	switch {
	case phase == corev1.PodSucceeded:
		add(corev1.PodInitialized, true, over)
	case len(incomplete) > 0:
		add(corev1.PodInitialized, false, complaint{
			"ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", incomplete),
		})
	default:
		add(corev1.PodInitialized, true, complaint{})
	}
	containers := over
	if over.reason == "" && len(unready) > 0 {
		containers = complaint{"ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)}
	}
	ready := containers
	if ready.reason == "" {
		ready = closedGates(t.pod)
	}
	add(corev1.PodReady, ready.reason == "", ready)
	add(corev1.ContainersReady, containers.reason == "", containers)
	add(corev1.PodScheduled, true, complaint{})
	switch {
	case t.restartingAll && !ended(phase):
		add(corev1.AllContainersRestarting, true, complaint{"RestartAllContainersStarted", "container exited with restart policy rule"})
	case mayRestartAll:
		add(corev1.AllContainersRestarting, false, over)
	}
	return list
}

func closedGates(pod *corev1.Pod) complaint {
	var closed []string
	for _, gate := range pod.Spec.ReadinessGates {
		switch c := podCondition(&pod.Status, gate.ConditionType); {
		case c == nil:
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		case c.Status != corev1.ConditionTrue:
			closed = append(closed, fmt.Sprintf(`the status of pod readiness gate %q is not "True", but %s`, gate.ConditionType, c.Status))
		}
	}
	if len(closed) == 0 {
		return complaint{}
	}
	return complaint{"ReadinessGatesNotReady", strings.Join(closed, ", ")}
}

// foreignConditions returns the conditions that are not a kubelet's to set.
func foreignConditions(pod *corev1.Pod) []corev1.PodCondition {
	return slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool {
		switch c.Type {
		case corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
			corev1.PodResizePending, corev1.PodResizeInProgress, corev1.AllContainersRestarting:
			return true
		}
		return false
	})
}

func newCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool, why complaint, now time.Time) corev1.PodCondition {
	c := corev1.PodCondition{
		Type: kind, Status: corev1.ConditionFalse, Reason: why.reason, Message: why.message, LastTransitionTime: stamp(now),
	}
	if holds {
		c.Status = corev1.ConditionTrue
	}
	if old := podCondition(&pod.Status, kind); old != nil && old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	return c
}

func podCondition(status *corev1.PodStatus, kind corev1.PodConditionType) *corev1.PodCondition {
	at := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if at < 0 {
		return nil
	}
	return &status.Conditions[at]
}

// lost returns the status that the node controller gives a pod whose node stopped answering.
func lost(pod *corev1.Pod, now time.Time) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if c := podCondition(status, corev1.PodReady); c != nil && c.Status == corev1.ConditionTrue {
		*c = newCondition(pod, corev1.PodReady, false, complaint{reason: "NodeNotReady"}, now)
	}
	return status
}

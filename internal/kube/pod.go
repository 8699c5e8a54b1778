package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PodReady reports whether a pod is Ready and is not being deleted.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodEnded reports whether a pod has succeeded or failed.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Containers returns a pod's init containers, and then the others.
func Containers(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

// ContainerStatuses returns the statuses of a pod's init containers, and then of the others.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// ContainerSimulated reports whether a hollow node has only pretended to start a container.
func ContainerSimulated(s corev1.ContainerStatus) bool {
	return strings.HasPrefix(s.ContainerID, "hollow://")
}

// PodSimulated reports whether a pod has started, and none of its containers really ran.
func PodSimulated(pod *corev1.Pod) bool {
	isReal := func(s corev1.ContainerStatus) bool { return !ContainerSimulated(s) }
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, isReal)
}

// PodProblem is why a pod is neither ready nor complete.
type PodProblem struct {
	// Container is empty if the problem is the whole pod's.
	Container string
	// Reason is one word, as kubectl shows it.
	Reason  string
	Message string
	// Final says that this pod can never recover, by Kubernetes' own rules.
	Final bool
	// Exits counts how often the container has ended, if its ending is the problem.
	Exits int32
}

func (p PodProblem) String() string { return strings.TrimSuffix(p.Reason+": "+p.Message, ": ") }

// JudgePod returns nil for a pod that is Ready or has succeeded.
func JudgePod(pod *corev1.Pod) *PodProblem {
	ready, scheduled := podCondition(pod, corev1.PodReady), podCondition(pod, corev1.PodScheduled)
	failed := pod.Status.Phase == corev1.PodFailed
	switch {
	case pod.Status.Phase == corev1.PodSucceeded, ready.Status == corev1.ConditionTrue && !failed:
		return nil
	case scheduled.Status == corev1.ConditionFalse:
		return &PodProblem{Reason: scheduled.Reason, Message: scheduled.Message, Final: failed}
	case pod.Status.Reason != "":
		return &PodProblem{Reason: pod.Status.Reason, Message: pod.Status.Message, Final: failed}
	}
	var starting PodProblem
	for _, s := range ContainerStatuses(pod) {
		waiting := s.State.Waiting
		if waiting != nil && (waiting.Reason == "PodInitializing" || waiting.Reason == "ContainerCreating") {
			starting.Reason = waiting.Reason
		} else if p := judgeContainer(s); p != nil {
			p.Final = p.Final || failed
			return p
		} else if s.State.Running != nil && !s.Ready {
			starting.Container = cmp.Or(starting.Container, s.Name)
		}
	}
	starting.Reason = cmp.Or(starting.Reason, ready.Reason, string(pod.Status.Phase))
	starting.Message, starting.Final = ready.Message, failed
	return &starting
}

func judgeContainer(s corev1.ContainerStatus) *PodProblem {
	waiting, ended := s.State.Waiting, cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated)
	p := &PodProblem{Container: s.Name}
	switch {
	case waiting != nil && ended != nil:
		p.Reason, p.Exits = waiting.Reason, s.RestartCount+1
		p.Message = fmt.Sprintf("container %s exited with %d (%s) and was restarted %d times. %s",
			s.Name, ended.ExitCode, ended.Reason, s.RestartCount, ended.Message)
	case waiting != nil:
		p.Reason, p.Message = waiting.Reason, cmp.Or(waiting.Message, "container "+s.Name+" waits")
		// NotSimulated is a hollow node's answer to an image that it can neither run nor pretend to.
		p.Final = waiting.Reason == "InvalidImageName" || waiting.Reason == "NotSimulated"
	case s.State.Terminated != nil && ended.ExitCode != 0:
		p.Reason, p.Exits = ended.Reason, s.RestartCount+1
		p.Message = fmt.Sprintf("container %s exited with %d. %s", s.Name, ended.ExitCode, ended.Message)
	default:
		return nil
	}
	p.Message = strings.TrimSpace(p.Message)
	return p
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

package hollow

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// sandbox is what a node gives a pod.
type sandbox struct {
	hostIP string
	// podIP is empty while the pod cannot start yet.
	podIP string
}

// turn works out a pod's next status from its last one. It keeps no other
// state, so a fleet that restarts carries on where it was.
type turn struct {
	pod    *corev1.Pod
	status *corev1.PodStatus
	now    time.Time
	// wake, if not zero, is when the status changes by itself.
	wake time.Time
}

// advance returns the status that a kubelet would report next, and when to ask
// again if that is no change. Fields and conditions that others own are kept.
func advance(pod *corev1.Pod, box sandbox, now time.Time) (*corev1.PodStatus, time.Time) {
	t := &turn{pod: pod, status: pod.Status.DeepCopy(), now: now}
	status := t.status
	if finished(pod) {
		t.killAll() // whoever ended the pod, its containers end too
		return status, time.Time{}
	}
	if status.StartTime == nil {
		status.StartTime = new(t.stamp())
	}
	if status.ObservedGeneration != 0 { // a server that lacks the field drops it
		status.ObservedGeneration = pod.Generation
	}
	status.HostIP, status.HostIPs = box.hostIP, []corev1.HostIP{{IP: box.hostIP}}
	deadline := pod.Spec.ActiveDeadlineSeconds
	switch {
	case pod.DeletionTimestamp != nil:
		t.runContainers(false)
		t.killAll()
		status.Phase = corev1.PodFailed
	case deadline != nil && t.elapsed(*status.StartTime, time.Duration(*deadline)*time.Second):
		t.runContainers(false)
		t.killAll()
		status.Phase, status.Reason = corev1.PodFailed, "DeadlineExceeded"
		status.Message = "the pod was active on its node for longer than its deadline"
	default:
		if box.podIP != "" {
			status.PodIP, status.PodIPs = box.podIP, []corev1.PodIP{{IP: box.podIP}}
		}
		t.runContainers(box.podIP != "")
		if status.Phase = t.phase(); ended(status.Phase) {
			t.killAll()
		}
	}
	t.setConditions()
	return status, t.wake
}

func ended(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

func finished(pod *corev1.Pod) bool { return ended(pod.Status.Phase) }

// runContainers lists every container's status and, if may, steps those whose turn it is.
func (t *turn) runContainers(may bool) {
	spec, last := &t.pod.Spec, *t.status
	waiting := "ContainerCreating"
	if len(spec.InitContainers) > 0 {
		waiting = "PodInitializing"
	}
	next := func(c *corev1.Container, role role, reported []corev1.ContainerStatus, due bool) corev1.ContainerStatus {
		status := statusOf(c, reported, waiting)
		if may && (due || status.ContainerID != "") {
			t.step(c, role, &status)
		}
		return status
	}
	t.status.InitContainerStatuses, t.status.ContainerStatuses, t.status.EphemeralContainerStatuses = nil, nil, nil
	due := true
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		status := next(c, initRole(c), last.InitContainerStatuses, due)
		t.status.InitContainerStatuses = append(t.status.InitContainerStatuses, status)
		due = due && initDone(c, status)
	}
	for i := range spec.Containers {
		t.status.ContainerStatuses = append(t.status.ContainerStatuses, next(&spec.Containers[i], mainContainer, last.ContainerStatuses, due))
	}
	for _, ephemeral := range spec.EphemeralContainers {
		c := corev1.Container(ephemeral.EphemeralContainerCommon)
		t.status.EphemeralContainerStatuses = append(t.status.EphemeralContainerStatuses, next(&c, ephemeralContainer, last.EphemeralContainerStatuses, true))
	}
}

func initRole(c *corev1.Container) role {
	if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
		return sidecarContainer
	}
	return initContainer
}

func initDone(c *corev1.Container, status corev1.ContainerStatus) bool {
	if initRole(c) == sidecarContainer {
		return status.ContainerID != ""
	}
	return succeeded(status)
}

func (t *turn) killAll() {
	for _, list := range [][]corev1.ContainerStatus{t.status.InitContainerStatuses, t.status.ContainerStatuses, t.status.EphemeralContainerStatuses} {
		for i := range list {
			if list[i].State.Running != nil {
				t.terminate(&list[i], killedCode)
			}
		}
	}
}

func (t *turn) phase() corev1.PodPhase {
	over := func(role role, status corev1.ContainerStatus) bool {
		return status.State.Terminated != nil && !t.restarts(role, status.State.Terminated.ExitCode)
	}
	for i, status := range t.status.InitContainerStatuses {
		if over(initRole(&t.pod.Spec.InitContainers[i]), status) && !succeeded(status) {
			return corev1.PodFailed
		}
	}
	phase := corev1.PodSucceeded
	for _, status := range t.status.ContainerStatuses {
		switch {
		case status.ContainerID == "":
			return corev1.PodPending
		case !over(mainContainer, status):
			phase = corev1.PodRunning
		case !succeeded(status) && phase == corev1.PodSucceeded:
			phase = corev1.PodFailed
		}
	}
	return phase
}

// elapsed says whether d has passed since from, and otherwise asks to be woken
// then. Stored times lose their fraction of a second, so a wait may be that much longer.
func (t *turn) elapsed(from metav1.Time, d time.Duration) bool {
	due := from.Add(d + time.Second)
	if d == 0 || !t.now.Before(due) {
		return true
	}
	if t.wake.IsZero() || due.Before(t.wake) {
		t.wake = due
	}
	return false
}

func (t *turn) stamp() metav1.Time { return metav1.NewTime(t.now.Truncate(time.Second)) }

func (t *turn) condition(kind corev1.PodConditionType) *corev1.PodCondition {
	at := slices.IndexFunc(t.status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if at < 0 {
		return nil
	}
	return &t.status.Conditions[at]
}

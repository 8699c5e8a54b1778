package hollow

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type role int

const (
	mainContainer role = iota
	initContainer
	sidecarContainer
	ephemeralContainer
)

const (
	killedCode     = 137
	firstBackOff   = 10 * time.Second
	longestBackOff = 5 * time.Minute
)

// statusOf returns a container's last reported status, or that of one which waits to be created.
func statusOf(c *corev1.Container, reported []corev1.ContainerStatus, reason string) corev1.ContainerStatus {
	at := slices.IndexFunc(reported, func(s corev1.ContainerStatus) bool { return s.Name == c.Name })
	if at >= 0 && reported[at].ContainerID != "" {
		return reported[at]
	}
	return corev1.ContainerStatus{
		Name: c.Name, Image: c.Image, Started: new(false),
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
	}
}

// step moves a container on by at most one state, so that watchers see each.
func (t *turn) step(c *corev1.Container, role role, status *corev1.ContainerStatus) {
	script := scriptOf(t.pod, c, role)
	switch state := status.State; {
	case status.ContainerID == "":
		t.start(c, status)
	case state.Running != nil && status.Image != c.Image:
		t.terminate(status, 0)
		t.restart(c, status)
	case state.Running != nil:
		if !script.forever && t.elapsed(state.Running.StartedAt, script.duration) {
			t.terminate(status, script.exitCode)
		}
	case state.Terminated != nil && t.restarts(role, state.Terminated.ExitCode):
		if status.RestartCount == 0 {
			t.restart(c, status)
			break
		}
		status.LastTerminationState = state
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
			Reason: "CrashLoopBackOff", Message: fmt.Sprintf("back-off %v restarting failed container", backOff(status.RestartCount)),
		}}
	case state.Waiting != nil:
		last := status.LastTerminationState.Terminated
		if last == nil || status.Image != c.Image || t.elapsed(last.FinishedAt, backOff(status.RestartCount)) {
			t.restart(c, status)
		}
	}
	switch running := status.State.Running; role {
	case initContainer:
		status.Ready = succeeded(*status)
	case mainContainer, sidecarContainer:
		// A container that is about to crash must not make its pod Ready in passing.
		crashing := !script.forever && script.exitCode != 0 && script.duration == 0
		status.Ready = running != nil && !crashing && t.passes(c.ReadinessProbe, running.StartedAt)
	}
}

func (t *turn) start(c *corev1.Container, status *corev1.ContainerStatus) {
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: t.stamp()}}
	status.Image, status.ImageID, status.Started = c.Image, c.Image, new(true)
	status.ContainerID = fmt.Sprintf("hollow://%s-%s-%d", t.pod.UID, c.Name, status.RestartCount)
}

func (t *turn) restart(c *corev1.Container, status *corev1.ContainerStatus) {
	if status.State.Terminated != nil {
		status.LastTerminationState = status.State
	}
	status.RestartCount++
	t.start(c, status)
}

func (t *turn) terminate(status *corev1.ContainerStatus, code int32) {
	ended := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Completed", FinishedAt: t.stamp(), ContainerID: status.ContainerID}
	if code != 0 {
		ended.Reason = "Error"
	}
	if running := status.State.Running; running != nil {
		ended.StartedAt = running.StartedAt
	}
	status.State, status.Ready, status.Started = corev1.ContainerState{Terminated: ended}, false, new(false)
}

func (t *turn) restarts(role role, exitCode int32) bool {
	switch policy := t.pod.Spec.RestartPolicy; {
	case role == sidecarContainer:
		return true
	case role == ephemeralContainer || policy == corev1.RestartPolicyNever:
		return false
	default:
		return exitCode != 0 || role == mainContainer && policy == corev1.RestartPolicyAlways
	}
}

// passes is true of every probe, after its delay, but one whose command plainly fails.
func (t *turn) passes(probe *corev1.Probe, started metav1.Time) bool {
	if probe == nil {
		return true
	}
	if probe.Exec != nil && scriptOfCommand(probe.Exec.Command).exitCode != 0 {
		return false
	}
	return t.elapsed(started, time.Duration(probe.InitialDelaySeconds)*time.Second)
}

func backOff(restarts int32) time.Duration {
	return min(firstBackOff<<min(max(restarts-1, 0), 8), longestBackOff)
}

func succeeded(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

package hollow

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// status returns what a kubelet would report. Fields and conditions that others own are kept.
func (t *turn) status() *corev1.PodStatus {
	status := t.pod.Status // what is changed below is replaced, never written through
	status.StartTime = new(t.startTime)
	t.setAddresses(&status)
	if t.features.generation {
		status.ObservedGeneration = t.pod.Generation
	}
	if t.features.podResize && t.resizePending.reason == "" {
		status.AllocatedResources = resourcehelper.PodRequests(t.pod, resourcehelper.PodResourcesOptions{})
		status.Resources = t.resources
	}
	if !finished(t.pod) {
		if status.Phase = t.phase(); ended(status.Phase) && t.failure.reason != "" {
			status.Reason, status.Message = t.failure.reason, t.failure.message
		}
	}

	status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses = nil, nil, nil
	for i, m := range t.members {
		s := t.containerStatus(m)
		// A kubelet closes the account of each container that had been given its turn.
		hadTurn := m.role == mainContainer && (t.initialized || len(t.pod.Spec.InitContainers) == 0) || i == 0
		if ended(status.Phase) && hadTurn && s.State.Waiting != nil {
			s.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				ExitCode: killedCode, Reason: "ContainerStatusUnknown",
				Message: "The container could not be located when the pod was terminated",
			}}
		}
		switch m.role {
		case mainContainer:
			status.ContainerStatuses = append(status.ContainerStatuses, s)
		case ephemeralContainer:
			status.EphemeralContainerStatuses = append(status.EphemeralContainerStatuses, s)
		default:
			status.InitContainerStatuses = append(status.InitContainerStatuses, s)
		}
	}
	for _, list := range [][]corev1.ContainerStatus{status.ContainerStatuses, status.EphemeralContainerStatuses} {
		slices.SortFunc(list, func(a, b corev1.ContainerStatus) int { return cmp.Compare(a.Name, b.Name) })
	}
	status.Conditions = t.conditions(status.Phase)
	return &status
}

func (t *turn) refusedStatus() *corev1.PodStatus {
	if finished(t.pod) {
		return &t.pod.Status
	}
	status := &corev1.PodStatus{
		Phase: corev1.PodFailed, Reason: t.refusal.reason, Message: "Pod was rejected: " + t.refusal.message,
		StartTime: new(t.startTime), QOSClass: t.pod.Status.QOSClass, Conditions: foreignConditions(t.pod),
		ResourceClaimStatuses: t.pod.Status.ResourceClaimStatuses, ExtendedResourceClaimStatus: t.pod.Status.ExtendedResourceClaimStatus,
	}
	if t.features.generation {
		status.ObservedGeneration = t.pod.Generation
	}
	return status
}

func (t *turn) setAddresses(status *corev1.PodStatus) {
	status.HostIP, status.HostIPs = t.hostIP, []corev1.HostIP{{IP: t.hostIP}}
	podIP := t.podIP
	if t.pod.Spec.HostNetwork {
		podIP = t.hostIP
	}
	if podIP != "" {
		status.PodIP, status.PodIPs = podIP, []corev1.PodIP{{IP: podIP}}
	}
}

// phase is terminal only once nothing runs.
func (t *turn) phase() corev1.PodPhase {
	allBegan, allSucceeded := true, true
	for _, m := range t.members {
		if m.role == mainContainer {
			allBegan = allBegan && m.id != "" && (!m.inPostStart || m.previous != nil)
			allSucceeded = allSucceeded && m.ended != nil && m.ended.ExitCode == 0
		}
	}
	switch over := t.stopping && !t.anyRunning(); {
	case over && allSucceeded && t.failure.reason == "":
		return corev1.PodSucceeded
	case over:
		return corev1.PodFailed
	case allBegan && t.initialized:
		return corev1.PodRunning
	}
	return corev1.PodPending
}

func (t *turn) containerStatus(m member) corev1.ContainerStatus {
	s := corev1.ContainerStatus{
		Name: m.name, Image: m.spec.Image, ImageID: m.imageID, ContainerID: m.id, RestartCount: m.restarts,
		Started: new(m.started), Ready: m.ready,
	}
	switch m.role {
	case initContainer:
		s.Ready = m.succeeded()
	case ephemeralContainer:
		s.Ready, s.Started = false, nil
	}
	s.LastTerminationState.Terminated = m.previous
	switch {
	case m.process != nil && !m.inPostStart:
		s.State.Running = &corev1.ContainerStateRunning{StartedAt: stamp(m.startedAt)}
	case m.waiting.reason != "" && m.waiting.reason != failedMount:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: m.waiting.reason, Message: m.waiting.message}
		s.LastTerminationState.Terminated = m.ended
	case m.ended != nil:
		s.State.Terminated = m.ended
	case len(t.pod.Spec.InitContainers) > 0:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	default:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	if t.features.resize && m.id != "" {
		s.Resources, s.AllocatedResources = m.resources.DeepCopy(), m.resources.Requests
	}
	if t.features.mounts {
		s.VolumeMounts = mountStatuses(m.spec)
	}
	return s
}

func mountStatuses(c *corev1.Container) (statuses []corev1.VolumeMountStatus) {
	for _, mount := range c.VolumeMounts {
		s := corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly}
		if mount.ReadOnly {
			s.RecursiveReadOnly = new(corev1.RecursiveReadOnlyDisabled)
			if asked := mount.RecursiveReadOnly; asked != nil && *asked != corev1.RecursiveReadOnlyDisabled {
				s.RecursiveReadOnly = new(corev1.RecursiveReadOnlyEnabled)
			}
		}
		statuses = append(statuses, s)
	}
	return statuses
}

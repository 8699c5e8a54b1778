package apply

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func isSimulated(s corev1.ContainerStatus) bool { return strings.HasPrefix(s.ContainerID, "hollow://") }

// podProblem returns nil for a pod that is ready or has succeeded.
func (r *rollout) podProblem(ctx context.Context, it *item, pod *corev1.Pod) *problem {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		return failedPod(pod)
	case isReady(pod):
		return cmp.Or(settling(it, pod), r.wrongLivenessPath(ctx, it, pod))
	}
	for _, s := range statuses(pod) {
		if p := r.containerFault(it, pod, s); p != nil {
			return p
		}
	}
	if pod.Status.Phase == corev1.PodPending {
		if p := r.missingInput(ctx, pod); p != nil {
			return p
		}
	}
	for _, s := range statuses(pod) {
		switch waiting := s.State.Waiting; {
		case waiting != nil && waiting.Reason == "CreateContainerConfigError":
			return inContainer(pod, s, r.inputLimit(), describeWait(waiting))
		case waiting != nil && waiting.Reason != "PodInitializing":
			return inContainer(pod, s, limit{}, describeWait(waiting))
		case s.State.Running != nil && !s.Ready:
			return r.failingProbe(ctx, pod, s)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return &problem{text: fmt.Sprintf("pod %s: %s: %s", pod.Name, c.Reason, c.Message), pod: pod}
		}
	}
	return &problem{text: fmt.Sprintf("pod %s is %s and not ready", pod.Name, pod.Status.Phase), pod: pod}
}

func inContainer(pod *corev1.Pod, s corev1.ContainerStatus, l limit, text string) *problem {
	return &problem{text: fmt.Sprintf("pod %s, container %s: %s", pod.Name, s.Name, text), limit: l, pod: pod, container: s.Name}
}

func describeWait(w *corev1.ContainerStateWaiting) string {
	return strings.TrimSuffix(w.Reason+": "+w.Message, ": ")
}

func describeExit(t *corev1.ContainerStateTerminated) string {
	return strings.TrimSuffix(fmt.Sprintf("exit code %d (%s): %s", t.ExitCode, t.Reason, strings.TrimSpace(t.Message)), ": ")
}

func failedPod(pod *corev1.Pod) *problem {
	for _, s := range statuses(pod) {
		if t := s.State.Terminated; t != nil && t.ExitCode != 0 {
			return inContainer(pod, s, certain(), "it ended with "+describeExit(t))
		}
	}
	return &problem{text: fmt.Sprintf("pod %s failed: %s: %s", pod.Name, pod.Status.Reason, pod.Status.Message), limit: certain(), pod: pod}
}

// containerFault finds an image that cannot run, and a crash loop.
func (r *rollout) containerFault(it *item, pod *corev1.Pod, s corev1.ContainerStatus) *problem {
	exits, reason := s.RestartCount, ""
	if waiting := s.State.Waiting; waiting != nil {
		switch reason = waiting.Reason; reason {
		case "ErrImageNeverPull", "InvalidImageName", "ImagePullBackOff", "NotSimulated":
			return inContainer(pod, s, certain(), describeWait(waiting)+r.imageHint(s.Image))
		case "ErrImagePull", "CreateContainerError":
			return inContainer(pod, s, after(operatorLag), describeWait(waiting))
		}
	}
	last := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated)
	if last == nil || s.Ready || it.groupKind() == "Job.batch" { // a Job has its own limit
		return nil
	}
	if s.State.Running == nil {
		exits++
	}
	// A pod that is alone has nothing to wait for. Among others, it may be exiting until one of them is up.
	verdict := certain()
	enough := int32(2)
	if r.workloads() > 1 {
		verdict, enough = afterOthers(0), 4
	}
	switch {
	case last.Reason == "StartError" || last.Reason == "ContainerCannotRun":
		return inContainer(pod, s, certain(), "it cannot start: "+describeExit(last))
	case exits >= enough:
		return inContainer(pod, s, verdict, fmt.Sprintf("CrashLoopBackOff: it has exited %d times, last with %s", exits, describeExit(last)))
	case s.State.Running == nil:
		return inContainer(pod, s, limit{}, strings.TrimPrefix(reason+": it exited with "+describeExit(last), ": "))
	}
	return nil
}

// imageHint helps with a name that differs from the one that was given.
func (r *rollout) imageHint(image string) string {
	var given []string
	for _, known := range r.record.Images {
		if sameImage(known.Name, image) || known.Pushed == image {
			return ""
		}
		given = append(given, known.Name)
	}
	if len(given) == 0 {
		return ""
	}
	return fmt.Sprintf(" (--image gave only %s)", strings.Join(given, ", "))
}

// failingProbe quotes the probe's last failure. A path that is not found will stay so.
func (r *rollout) failingProbe(ctx context.Context, pod *corev1.Pod, s corev1.ContainerStatus) *problem {
	found, _ := r.server.events(ctx, podAddress(pod.Namespace, pod.Name))
	for _, event := range slices.Backward(found) {
		if event.Reason != "Unhealthy" || event.InvolvedObject.UID != pod.UID {
			continue
		}
		if !strings.Contains(event.Message, "statuscode: 404") {
			return inContainer(pod, s, limit{}, event.Message)
		}
		var paths []string
		for _, c := range pod.Spec.Containers {
			for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe} {
				if c.Name == s.Name && probe != nil && probe.HTTPGet != nil {
					paths = append(paths, probe.HTTPGet.Path)
				}
			}
		}
		return inContainer(pod, s, after(notFoundTime), fmt.Sprintf("%s (its probes ask for %s)", event.Message, strings.Join(paths, " and ")))
	}
	return inContainer(pod, s, limit{}, "it is running and not ready")
}

func settling(it *item, pod *corev1.Pod) *problem {
	for _, s := range pod.Status.ContainerStatuses {
		probed := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == s.Name && c.ReadinessProbe != nil })
		if probed || isSimulated(s) || s.State.Running == nil || time.Since(s.State.Running.StartedAt.Time) > 10*settleTime {
			continue
		}
		key := fmt.Sprint(pod.UID, s.Name, s.RestartCount)
		if it.readySince[key].IsZero() {
			it.readySince[key] = time.Now()
		}
		if time.Since(it.readySince[key]) < settleTime {
			return inContainer(pod, s, limit{}, "it has only just started")
		}
	}
	return nil
}

// wrongLivenessPath asks now what the kubelet would ask later, when the tests might be over already.
// A pod that cannot be reached through the API server gets the benefit of the doubt.
func (r *rollout) wrongLivenessPath(ctx context.Context, it *item, pod *corev1.Pod) *problem {
	for _, c := range pod.Spec.Containers {
		if it.probed[pod.UID] || c.LivenessProbe == nil || c.LivenessProbe.HTTPGet == nil || slices.ContainsFunc(statuses(pod), isSimulated) {
			continue
		}
		get := c.LivenessProbe.HTTPGet
		target, err := url.Parse(get.Path)
		if err != nil || target.RawQuery != "" || get.Host != "" || len(get.HTTPHeaders) > 0 {
			continue
		}
		port := get.Port.String()
		for _, named := range c.Ports {
			if named.Name == port {
				port = fmt.Sprint(named.ContainerPort)
			}
		}
		proxy := podAddress(pod.Namespace, fmt.Sprintf("%s:%s:%s", strings.ToLower(string(get.Scheme)), pod.Name, port)).path() + "/proxy/"
		err = r.server.REST.Get().AbsPath(proxy + strings.TrimPrefix(target.Path, "/")).MaxRetries(0).Timeout(2 * time.Second).Do(ctx).Error()
		if apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) { // the pod's answer, not the API server's
			return inContainer(pod, corev1.ContainerStatus{Name: c.Name}, after(lag), fmt.Sprintf("its liveness probe will fail: %s on port %s answers 404", get.Path, port))
		}
	}
	it.probed[pod.UID] = true
	return nil
}

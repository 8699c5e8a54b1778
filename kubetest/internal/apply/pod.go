package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
)

// podProblem adds to kube.JudgePod what only other objects can tell. It returns nil for a pod that is ready or has succeeded.
func (r *rollout) podProblem(ctx context.Context, it *item, pod *corev1.Pod) *problem {
	state := kube.JudgePod(pod)
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		return failedPod(pod)
	case state == nil && r.toTheEnd:
		return inContainer(pod, "", pending, "it is running")
	case state == nil:
		return withExits(it, cmp.Or(settling(it, pod), r.wrongLivenessPath(ctx, it, pod)))
	}
	p := inContainer(pod, state.Container, suspect, state.String())
	status := statusOf(pod, state.Container)
	switch {
	case state.Final:
		p.text, p.kind = p.text+r.imageHint(status.Image), final
	case strings.Contains(state.Reason, "Image"):
		p.text += r.imageHint(status.Image)
		if r.registryFailed(ctx, pod, state) {
			p.class = events.Infrastructure
		}
	case state.Reason == corev1.PodReasonUnschedulable:
		p.text += r.claimHint(ctx, pod)
	case status.State.Running != nil:
		p = r.failingProbe(ctx, pod, state.Container)
	case state.Exits == 0:
		if missing := r.missingInput(ctx, pod, state); missing != nil {
			return missing
		}
		if state.Container == "" {
			p.kind = pending
		}
	}
	return withExits(it, p)
}

// withExits counts how often the problem's container has ended. A Job has a limit of its own.
func withExits(it *item, p *problem) *problem {
	if p == nil || p.kind == final || it.groupKind() == jobKind {
		return p
	}
	status := statusOf(p.pod, p.container)
	last := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if last == nil {
		return p
	}
	p.exits = status.RestartCount
	if status.State.Running != nil {
		return p
	}
	p.exits++
	how := strings.TrimSuffix(fmt.Sprintf("exit code %d (%s): %s", last.ExitCode, last.Reason, strings.TrimSpace(last.Message)), ": ")
	text := fmt.Sprintf("CrashLoopBackOff: it has exited %d times, last with %s", p.exits, how)
	if p.exits == 1 {
		text = "it has exited with " + how
	}
	p.text = inContainer(p.pod, p.container, suspect, text).text
	return p
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range kube.ContainerStatuses(pod) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func inContainer(pod *corev1.Pod, container string, kind problemKind, text string) *problem {
	where := "pod " + pod.Name
	if container != "" {
		where += ", container " + container
	}
	return &problem{text: where + ": " + text, kind: kind, pod: pod, container: container}
}

func failedPod(pod *corev1.Pod) *problem {
	state := kube.JudgePod(pod)
	return inContainer(pod, state.Container, final, state.String())
}

// imageHint helps with a name that differs from the one that was given.
func (r *rollout) imageHint(image string) string {
	if len(r.Images) == 0 || slices.Contains(r.Images, image) {
		return ""
	}
	return fmt.Sprintf(" (--image gave only %s)", strings.Join(r.Images, ", "))
}

// registryFailed tells a registry that is down or busy from one that has answered that it has no such image for us.
// Kubernetes passes the runtime's error on as text alone.
func (r *rollout) registryFailed(ctx context.Context, pod *corev1.Pod, state *kube.PodProblem) bool {
	said := state.Message
	for _, event := range r.events(ctx, podAddress(pod)) {
		if event.InvolvedObject.UID == pod.UID && strings.HasPrefix(event.Message, "Failed to pull image") {
			said = event.Message
		}
	}
	return state.Reason != "ErrImageNeverPull" && isRegistryFailure(said)
}

func isRegistryFailure(message string) bool {
	message = strings.ToLower(message)
	answers := []string{"not found", "unknown:", "manifest unknown", "denied", "unauthorized", "forbidden", "no match for platform"}
	return !slices.ContainsFunc(answers, func(answer string) bool { return strings.Contains(message, answer) })
}

// missingInput finds a Secret, a ConfigMap or a key without which the pod cannot go on.
func (r *rollout) missingInput(ctx context.Context, pod *corev1.Pod, state *kube.PodProblem) *problem {
	var references []kube.Reference
	for _, volume := range kube.UsedVolumes(&pod.Spec) {
		references = append(references, kube.VolumeReferences(volume)...)
	}
	// An init container may be about to make what a later one reads, so only a container that has tried counts.
	for _, c := range kube.Containers(&pod.Spec) {
		if c.Name == state.Container {
			references = append(references, kube.EnvReferences(&c)...)
		}
	}
	for _, ref := range references {
		if ref.Optional || ref.Name == rootCA || pod.Spec.NodeName == "" {
			continue
		}
		p := &problem{text: fmt.Sprintf("pod %s needs the %s %q", pod.Name, ref.Kind, ref.Name), kind: needsProgram, pod: pod}
		data, err := ref.Read(ctx, r.server, pod.Namespace)
		switch key := ref.MissingKey(data); {
		case apierrors.IsNotFound(err):
			p.text += ", which does not exist"
		case err == nil && key != "":
			p.text += ", which lacks the key " + key
		default:
			continue
		}
		if made := r.certificateSecrets(ctx, pod.Namespace); ref.Kind == kube.Secret && slices.Contains(made, ref.Name) {
			p.text, p.kind = p.text+" until its Certificate is issued", pending
		} else if ref.Kind == kube.Secret && len(made) > 0 {
			p.text += "; the Certificates make " + strings.Join(made, " and ")
		}
		return p
	}
	return nil
}

// rootCA is the ConfigMap that the cluster puts into every namespace.
const rootCA = "kube-root-ca.crt"

func (r *rollout) certificateSecrets(ctx context.Context, namespace string) (names []string) {
	certificates, err := r.at(certificateAddress(namespace, "")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil // most clusters have no such kind
	}
	for _, certificate := range certificates.Items {
		names = append(names, text(&certificate, "spec.secretName"))
	}
	return names
}

func certificateAddress(namespace, name string) address {
	return address{certManager + "/v1", "Certificate", "certificates", namespace, name}
}

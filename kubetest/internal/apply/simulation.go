package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubetest/kubetest/internal/kube"
)

const runForReal = "give the images with --image, or use --pull or --deployment=kind"

// backends returns the pods that a Service selects.
func (s *session) backends(ctx context.Context, service *corev1.Service) ([]corev1.Pod, error) {
	if len(service.Spec.Selector) == 0 {
		return nil, nil
	}
	selected := metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()}
	pods, err := s.server.CoreV1().Pods(service.Namespace).List(ctx, selected)
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// simulated reports whether a Service has pods, and all of them are simulated.
func (s *session) simulated(ctx context.Context, at address) bool {
	service, err := s.server.CoreV1().Services(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	pods, _ := s.backends(ctx, service)
	return allSimulated(pods)
}

func allSimulated(pods []corev1.Pod) bool {
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !kube.PodSimulated(&pod) })
}

func (s *session) warnSimulated(it *item, service address) {
	s.Log.Warn(fmt.Sprintf("%s will not answer, since the pods of %s are simulated; %s", it, service, runForReal))
}

// goesBefore says that a custom resource need not pass a webhook configuration: that could never answer,
// and kubectl, which follows the order of the files, would have sent the resource first.
func (it *item) goesBefore(configuration *item) bool {
	return configuration.silent && it.crd != nil && it.position < configuration.position && intercepts(configuration.manifest, it.group())
}

// unsentBefore returns an item that goes before the configuration, and has not been sent.
func (r *rollout) unsentBefore(configuration *item) *item {
	if !configuration.silent {
		return nil
	}
	if i := slices.IndexFunc(r.items, func(it *item) bool { return !it.applied && it.goesBefore(configuration) }); i >= 0 {
		return r.items[i]
	}
	return nil
}

// setAsideSilentWebhooks deletes our configurations until what goes before them has been sent. They cannot
// be held back from the start, since a real webhook's program may need its configuration to become ready.
func (r *rollout) setAsideSilentWebhooks(ctx context.Context) {
	due := r.filter(func(it *item) bool {
		return it.applied && r.unsentBefore(it) != nil && r.holdOf(it.entry, it.live).createdAlone()
	})
	each(ctx, due, func(it *item) *problem {
		if err := r.delete(ctx, it.address, it.live.GetUID(), ""); err != nil {
			return r.refusal(ctx, err)
		}
		it.applied = false
		return &problem{text: "it has been set aside"}
	})
}

// blameWebhook makes an error final if it is that of a webhook whose pods are simulated. Any other may pass.
func (s *session) blameWebhook(ctx context.Context, message string) *problem {
	p := &problem{text: message, kind: suspect}
	if !strings.Contains(message, "failed calling webhook") {
		return p
	}
	configurations, _ := s.hookConfigurations(ctx)
	for _, configuration := range configurations {
		for _, h := range hooksOf(configuration.manifest) {
			if strings.Contains(message, fmt.Sprintf("webhook %q", h.Name)) && s.simulated(ctx, h.service()) {
				p.kind = final
				p.text = fmt.Sprintf("it must pass the webhook %s, which cannot answer, since the pods of %s are simulated; %s",
					h.Name, h.service(), runForReal)
			}
		}
	}
	return p
}

// blameSimulation says of each problem that only a program could end which of the step's programs are simulated.
// It makes those problems final once no program runs on the cluster, or is about to.
func (r *rollout) blameSimulation(ctx context.Context) {
	wasStuck := r.stuck
	r.stuck = false
	needy := r.filter(func(it *item) bool { return it.has(needsProgram) })
	// A Job, or an init container of a pod that waits, is the likeliest to make what is missing.
	likely := func(it *item) bool { return it.runsOnce() || it.has(needsProgram) }
	simulated := slices.Concat(
		r.filter(func(it *item) bool { return likely(it) && it.hasSimulated() }),
		r.filter(func(it *item) bool { return !likely(it) && it.hasSimulated() }))
	if len(needy) == 0 || len(simulated) == 0 {
		return
	}
	starting := slices.ContainsFunc(r.items, func(it *item) bool {
		return it.stage == workloads && it.problem != nil && !it.has(needsProgram) && !it.hasSimulated()
	})
	r.stuck = !starting && r.accepted.Load() == 0 && r.nothingRuns(ctx)
	for _, it := range needy {
		const blame = "; simulated programs make nothing, and these are simulated: "
		if !strings.Contains(it.problem.text, blame) {
			it.problem.text += fmt.Sprintf("%s%s; %s", blame, some(simulated), runForReal)
		}
		if r.stuck && wasStuck { // the problem was seen again after the last program had ended
			it.problem.kind = final
		}
	}
}

func (it *item) hasSimulated() bool {
	return slices.ContainsFunc(it.pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(kube.ContainerStatuses(&pod), kube.ContainerSimulated)
	})
}

func (s *session) nothingRuns(ctx context.Context) bool {
	pods, err := s.server.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	return err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return !kube.PodEnded(&pod) && slices.ContainsFunc(kube.ContainerStatuses(&pod), func(c corev1.ContainerStatus) bool {
			return c.ContainerID != "" && !kube.ContainerSimulated(c)
		})
	})
}

// some names the first few of a list, and counts the rest.
func some[T any](all []T) string {
	const shown = 3
	var names []string
	for _, one := range all[:min(len(all), shown)] {
		names = append(names, fmt.Sprint(one))
	}
	if len(all) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(all)-shown)
	}
	return strings.Join(names, ", ")
}

package apply

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubetest/kubetest/internal/kube"
)

// settleTime is how long a container without a readiness probe must run. It is Ready from its first moment, even if it is about to exit.
const settleTime = time.Second

// failingProbe quotes the probe's last failure.
func (r *rollout) failingProbe(ctx context.Context, pod *corev1.Pod, container string) *problem {
	for _, event := range slices.Backward(r.events(ctx, podAddress(pod))) {
		if event.Reason != "Unhealthy" || event.InvolvedObject.UID != pod.UID {
			continue
		}
		var paths []string
		for _, c := range pod.Spec.Containers {
			for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe} {
				if c.Name == container && probe != nil && probe.HTTPGet != nil {
					paths = append(paths, probe.HTTPGet.Path)
				}
			}
		}
		if strings.Contains(event.Message, "statuscode: 404") {
			event.Message += fmt.Sprintf(" (its probes ask for %s)", strings.Join(paths, " and "))
		}
		return inContainer(pod, container, suspect, event.Message)
	}
	return inContainer(pod, container, pending, "it is running and not ready")
}

func settling(it *item, pod *corev1.Pod) *problem {
	for _, s := range pod.Status.ContainerStatuses {
		probed := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == s.Name && c.ReadinessProbe != nil
		})
		if probed || kube.ContainerSimulated(s) || s.State.Running == nil || time.Since(s.State.Running.StartedAt.Time) > 10*settleTime {
			continue
		}
		key := fmt.Sprint(pod.UID, s.Name, s.RestartCount)
		if it.readySince[key].IsZero() {
			it.readySince[key] = time.Now()
		}
		if time.Since(it.readySince[key]) < settleTime {
			return inContainer(pod, s.Name, pending, "it has only just started")
		}
	}
	return nil
}

// wrongLivenessPath asks now what the kubelet would ask later, when the tests might be over already.
// A pod that cannot be reached through the API server gets the benefit of the doubt.
func (r *rollout) wrongLivenessPath(ctx context.Context, it *item, pod *corev1.Pod) *problem {
	for _, c := range pod.Spec.Containers {
		simulated := kube.ContainerSimulated(statusOf(pod, c.Name))
		if it.probed[pod.UID] || c.LivenessProbe == nil || c.LivenessProbe.HTTPGet == nil || simulated {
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
		_, err = r.askPod(ctx, pod, strings.ToLower(string(get.Scheme)), port, target.Path)
		if apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) { // the pod's answer, not the API server's
			return inContainer(pod, c.Name, suspect, fmt.Sprintf("its liveness probe will fail: %s on port %s answers 404", get.Path, port))
		}
	}
	it.probed[pod.UID] = true
	return nil
}

// askPod sends a GET through the API server, with the headers by which some programs know a probe.
func (s *session) askPod(ctx context.Context, pod *corev1.Pod, scheme, port, path string) ([]byte, error) {
	proxy := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%s:%s/proxy/", pod.Namespace, scheme, pod.Name, port)
	result := s.server.CoreV1().RESTClient().Get().AbsPath(proxy+strings.TrimPrefix(path, "/")).SetHeader("Accept", "*/*").
		SetHeader("User-Agent", "kube-probe/1").MaxRetries(0).Timeout(2 * time.Second).Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

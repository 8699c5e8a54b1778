package hollow

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

// A fleet drops the events beyond these rates, as a kubelet does beyond its own. Normal events
// and warnings are counted apart, so that a crowd of healthy pods cannot silence one in trouble.
const (
	eventBurst      = 600
	eventsPerSecond = 10
)

func (t *tenant) event(pod *corev1.Pod, m *member, kind, reason, message string) {
	limit := t.fleet.normalEvents
	if kind == corev1.EventTypeWarning {
		limit = t.fleet.warnings
	}
	if !limit.TryAccept() {
		return
	}
	about := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	if m != nil {
		list := map[role]string{
			mainContainer: "containers", initContainer: "initContainers", sidecarContainer: "initContainers",
			ephemeralContainer: "ephemeralContainers",
		}
		about.FieldPath = fmt.Sprintf("spec.%s{%s}", list[m.role], m.name)
	}
	t.fleet.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: t.node}).Event(about, kind, reason, message)
}

// waitingEvent returns the reason and message of the event that tells why a container waits.
func waitingEvent(why complaint) (reason, message string) {
	switch why.reason {
	case deployers.ReasonNotSimulated, failedMount, neverPull:
		return why.reason, why.message
	case configError:
		return "Failed", "Error: " + why.message
	}
	return "Failed", "Error: " + why.reason
}

// eventSink writes each event as the node that it comes from.
type eventSink struct {
	life   context.Context
	client kubernetes.Interface
}

func (s eventSink) Create(e *corev1.Event) (*corev1.Event, error) {
	return s.client.CoreV1().Events(e.Namespace).Create(kube.AsNode(s.life, e.Source.Host), e, metav1.CreateOptions{})
}

func (s eventSink) Update(e *corev1.Event) (*corev1.Event, error) {
	return s.client.CoreV1().Events(e.Namespace).Update(kube.AsNode(s.life, e.Source.Host), e, metav1.UpdateOptions{})
}

func (s eventSink) Patch(e *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.client.CoreV1().Events(e.Namespace).Patch(kube.AsNode(s.life, e.Source.Host),
		e.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
}

package hollow

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubetest/kubetest/deployers"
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
		list := map[role]string{mainContainer: "containers", initContainer: "initContainers", sidecarContainer: "initContainers", ephemeralContainer: "ephemeralContainers"}
		about.FieldPath = fmt.Sprintf("spec.%s{%s}", list[m.role], m.name)
	}
	t.fleet.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: t.node}).Event(about, kind, reason, message)
}

// waitingEvent returns the reason and message of the event that tells why a container waits.
func waitingEvent(why complaint) (reason, message string) {
	switch why.reason {
	case deployers.ReasonNotSimulated, failedMount:
		return why.reason, why.message
	case configError:
		return "Failed", "Error: " + why.message
	}
	return "Failed", "Error: " + why.reason
}

package hollow

import (
	"context"
	"errors"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/kube"
)

// tenant is a pod on a machine, and the host of its worker.
type tenant struct {
	fleet     *Fleet
	key, node string
	uid       types.UID
	created   time.Time

	// Fleet.mu guards these.
	arrived time.Time
	gone    time.Time // zero while the API has the pod
	ip      string
	demand  *demand // nil unless the pod is admitted and has not finished
	// volumes must be attached before the pod starts. They are known once resolved is set.
	volumes  []corev1.UniqueVolumeName
	resolved bool
	round    int // of the fleet, when the pod was last looked at

	// These belong to whoever has taken the tenant from the queue.
	worker  worker
	sandbox Sandbox
	// held is what the last FailedMount event said.
	held complaint
}

func (t *tenant) String() string { return t.key }

// release gives back what a pod held on its node. It needs Fleet.mu.
func (t *tenant) release() {
	if len(t.volumes) > 0 {
		t.fleet.nodeQueue.Add(t.node)
	}
	t.ip, t.demand, t.volumes = "", nil, nil
}

// syncPod does what is due for a pod, and reports its status.
func (f *Fleet) syncPod(ctx context.Context, t *tenant) error {
	var m machine
	var gone time.Time
	f.with(t.node, func(current *machine) { m, gone = *current, t.gone })
	if !gone.IsZero() {
		return t.depart(gone)
	}
	pod := new(corev1.Pod)
	if found, err := unpack(f.pods.GetStore(), t.key, pod); !found || pod.UID != t.uid {
		return err
	}
	switch {
	case m.power == retired && m.uid != "":
		return nil // until the Node is gone, a replacement could land on it
	case m.power == retired:
		return f.remove(ctx, pod)
	case m.power == stopped:
		t.signalReal(syscall.SIGKILL)
		return t.report(ctx, pod, lost(pod, time.Now()))
	case m.uid == "":
		return nil // registering brings the pod back
	}

	t.worker.host, t.worker.features, t.worker.hostIP = t, m.features, nodeIP(m.number).String()
	seen := *pod // advance adds the addresses to it
	status, wake, err := t.worker.advance(ctx, &seen, time.Now())
	if status == nil {
		return err
	}
	if !wake.IsZero() {
		f.podQueue.AddAfter(t, time.Until(wake))
	}
	if t.sandbox != nil && !ended(status.Phase) {
		err = errors.Join(err, t.sandbox.Update(ctx, seen.DeepCopy()))
	} else if t.sandbox != nil && !t.worker.anyRunning() {
		err = errors.Join(err, t.sandbox.Stop())
	}
	if err := t.report(ctx, pod, status); err != nil {
		return err
	}
	if ended(status.Phase) && pod.DeletionTimestamp != nil && !t.worker.anyRunning() {
		return f.remove(ctx, pod)
	}
	return err
}

// depart ends the real containers of a pod that the API no longer has, with the least grace.
func (t *tenant) depart(gone time.Time) error {
	if wait := leastGrace - time.Since(gone); wait > 0 && t.signalReal(syscall.SIGTERM) {
		t.fleet.podQueue.AddAfter(t, wait)
		return nil
	}
	t.worker = worker{} // the queue may hold the tenant for as long as a container would have run
	return t.closeSandbox()
}

// signalReal reports whether any real container still runs.
func (t *tenant) signalReal(signal syscall.Signal) (running bool) {
	now := time.Now()
	for _, c := range t.worker.containers {
		if p, isReal := c.process.(*realProcess); isReal && p.observe(now).exit == nil {
			running = true
			p.signal(now, signal)
		}
	}
	return running
}

func (t *tenant) prepare(ctx context.Context, pod *corev1.Pod) (podIP string, err error) {
	attached, err := t.volumesAttached(ctx, pod)
	if err == nil && attached {
		err = checkMounts(ctx, t.fleet.client, pod)
	}
	if err == nil && attached && t.worker.features.signers {
		err = checkSigners(ctx, t.fleet.client, pod)
	}
	if why, held := errors.AsType[complaint](t.retryIfHeld(err)); held {
		if why != t.held {
			t.event(pod, nil, corev1.EventTypeWarning, why.reason, why.message)
		}
		t.held = why
		return "", nil
	}
	if err != nil || !attached {
		return "", err
	}
	t.fleet.with(t.node, func(m *machine) {
		switch wait := t.fleet.config.StartLatency - time.Since(t.arrived); {
		case t.ip != "":
		case wait > 0:
			t.fleet.podQueue.AddAfter(t, wait)
		case pod.Spec.HostNetwork:
			t.ip = nodeIP(m.number).String()
		default:
			if t.ip = m.freeIP(); t.ip == "" {
				err = errors.New("the node has no free pod address")
			}
		}
		podIP = t.ip
	})
	return podIP, err
}

// report's write names the version that it was worked out from, so it overwrites nobody else's.
func (t *tenant) report(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(status, &pod.Status) {
		return nil
	}
	pod.Status = *status
	err := t.fleet.client.CoreV1().RESTClient().Put().UseProtobufAsDefault().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("status").Body(pod).
		Do(kube.AsNode(ctx, pod.Spec.NodeName)).Error()
	return ignoreNotFound(err)
}

func (f *Fleet) remove(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil // only finalizers keep it
	}
	pods := f.client.CoreV1().Pods(pod.Namespace)
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	err := pods.Delete(kube.AsNode(ctx, pod.Spec.NodeName), pod.Name, options)
	if apierrors.IsNotFound(err) { // which a node is also told when the cache of NodeRestriction is behind
		err = pods.Delete(ctx, pod.Name, options)
	}
	return ignoreNotFound(err)
}

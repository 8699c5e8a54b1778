package hollow

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// syncPod takes a pod one step further. The watch brings it back after each write.
func (f *Fleet) syncPod(ctx context.Context, key string) error {
	pod := new(corev1.Pod)
	if found, err := unpack(f.pods.GetStore(), key, pod); !found {
		return err
	}
	var m machine
	var t *tenant
	f.with(pod.Spec.NodeName, func(current *machine) { m, t = *current, current.tenants[pod.UID] })
	switch {
	case t == nil:
		return nil
	case m.power == retired && m.uid != "":
		return nil // until the Node is gone, a replacement could land on it
	case m.power == retired:
		return f.remove(ctx, pod)
	case m.power == stopped:
		return f.report(ctx, pod, lost(pod, time.Now()))
	}

	box, held := f.sandbox(ctx, pod, t, m.number)
	status, wake := advance(pod, box, time.Now())
	if !equality.Semantic.DeepEqual(status, &pod.Status) {
		return f.report(ctx, pod, status)
	}
	if !wake.IsZero() {
		f.podQueue.AddAfter(key, time.Until(wake))
	}
	if finished(pod) && pod.DeletionTimestamp != nil {
		return f.remove(ctx, pod)
	}
	return held
}

// sandbox gives a pod its address once it may start, and takes back what a finished one held.
func (f *Fleet) sandbox(ctx context.Context, pod *corev1.Pod, t *tenant, number int) (box sandbox, held error) {
	node := pod.Spec.NodeName
	box.hostIP = nodeIP(number).String()
	if finished(pod) {
		f.with(node, func(*machine) {
			if len(t.volumes) > 0 {
				f.nodeQueue.Add(node)
			}
			t.ip, t.volumes = "", nil
		})
		return box, nil
	}
	attached, err := f.volumesReady(ctx, pod, t)
	f.with(node, func(m *machine) {
		wait := f.config.StartLatency - time.Since(t.arrived)
		switch {
		case t.ip != "" || !attached:
		case wait > 0:
			f.podQueue.AddAfter(t.key, wait)
		case pod.Spec.HostNetwork:
			t.ip = box.hostIP
		default:
			if t.ip = m.freeIP(); t.ip == "" {
				err = errors.New("the node has no free pod address")
			}
		}
		box.podIP = t.ip
	})
	return box, err
}

// report's write names the version that it was worked out from, so it overwrites nobody else's.
func (f *Fleet) report(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	if status == nil {
		return nil
	}
	pod.Status = *status
	pod.Status.ObservedGeneration = pod.Generation
	err := f.client.CoreV1().RESTClient().Put().UseProtobufAsDefault().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("status").Body(pod).Do(ctx).Error()
	return ignoreNotFound(err)
}

func (f *Fleet) remove(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil // only finalizers keep it
	}
	return ignoreNotFound(f.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	}))
}

// lost returns the status that the node controller gives a Ready pod whose node
// stopped answering, or nil if the pod is not Ready.
func lost(pod *corev1.Pod, now time.Time) *corev1.PodStatus {
	t := &turn{pod: pod, status: pod.Status.DeepCopy(), now: now}
	if c := t.condition(corev1.PodReady); c == nil || c.Status != corev1.ConditionTrue {
		return nil
	}
	t.setCondition(corev1.PodReady, complaint{reason: "NodeNotReady"})
	return t.status
}

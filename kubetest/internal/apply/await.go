package apply

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
)

// Await waits, as Apply would, for workloads and for the webhooks in their namespaces. A workload that is missing is done.
func (c Cluster) Await(ctx context.Context, awaited []corev1.ObjectReference, timeout time.Duration) error {
	if len(awaited) == 0 {
		return nil
	}
	ctx = kube.Quiet(ctx)
	s, err := c.connect()
	if err != nil {
		return err
	}
	r := s.newRollout(Step{Timeout: timeout})
	for _, ref := range awaited {
		a := address{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		it := newItem(a, watched, newObject(a))
		it.changed, r.items = true, append(r.items, it)
	}
	configurations, err := s.hookConfigurations(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return events.Classify(events.Infrastructure, err)
	}
	for _, it := range configurations {
		if slices.ContainsFunc(hooksOf(it.manifest), func(h hook) bool {
			return slices.ContainsFunc(awaited, func(ref corev1.ObjectReference) bool { return ref.Namespace == h.service().Namespace })
		}) {
			r.items = append(r.items, it)
		}
	}
	return r.run(ctx)
}

// DeletePod returns when the pod is gone, and its Leases are free.
func (c Cluster) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	s, err := c.connect()
	if err != nil {
		return err
	}
	if err := s.delete(ctx, podAddress(pod), pod.UID, ""); err != nil {
		return err
	}
	return s.awaitPodGone(ctx, pod)
}

// PodRemade keeps a bare Pod of ours ours, when it has been deleted and made again with the same annotations.
func (c Cluster) PodRemade(old, now *corev1.Pod) error {
	return store(c.StateDir).update(func(known *record) {
		known.edit(podAddress(old), func(e *entry) {
			if e.UID == old.UID {
				e.UID = now.UID
			}
		})
	})
}

func (s *session) awaitPodGone(ctx context.Context, pod *corev1.Pod) error {
	if err := s.awaitGone(ctx, podAddress(pod), pod.UID); err != nil {
		return err
	}
	return s.releaseLeases(ctx, podAddress(pod))
}

// releaseLeases deletes the Leases of a pod that is gone. Its successor would otherwise be
// ready, but do nothing until they expire, which takes controller-runtime 15 seconds.
func (s *session) releaseLeases(ctx context.Context, pod address) error {
	leases, err := s.server.CoordinationV1().Leases(pod.Namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	for _, lease := range leases.Items {
		// The holder is the host name and a random suffix; a StatefulSet's new pod has the old one's name.
		if !strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name+"_") {
			continue
		}
		if namesake, failure := s.get(ctx, pod); namesake == nil && failure == nil {
			at := address{"coordination.k8s.io/v1", "Lease", "leases", lease.Namespace, lease.Name}
			if failure := s.delete(ctx, at, lease.UID, lease.ResourceVersion); !apierrors.IsConflict(failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

func (r *rollout) releaseLeasesOfLeavers(ctx context.Context) (err error) {
	for _, it := range r.items {
		for pod := range it.leaving {
			err = errors.Join(err, r.releaseLeases(ctx, pod))
		}
	}
	return events.Classify(events.Infrastructure, err)
}

// Holds reports whether a step has applied an object, also through Helm.
func (c Cluster) Holds(ref corev1.ObjectReference) bool {
	known, err := store(c.StateDir).load()
	at := address{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	return err == nil && !isUnwanted(known.Objects[at.key()])
}

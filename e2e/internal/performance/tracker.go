package performance

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/e2e/framework"
)

// start is when a watch showed each stage of a pod's start. The pod's own
// timestamps would not do: they are whole seconds, on other machines' clocks.
type start struct {
	created, scheduled, ready time.Time
}

// sighting is the little that is cached of a pod.
type sighting struct {
	metav1.ObjectMeta
	at               time.Time
	scheduled, ready bool
	failure          error
}

// tracker follows a trial's pods.
type tracker struct {
	stop func()

	mu      sync.Mutex
	starts  map[types.UID]*start // of the pods that exist
	ready   map[types.UID]bool
	started []start
	failure error
}

func newTracker() *tracker {
	return &tracker{starts: map[types.UID]*start{}, ready: map[types.UID]bool{}}
}

// track follows the pods that match selector until stop is called.
func track(ctx context.Context, client kubernetes.Interface, selector string) *tracker {
	t := newTracker()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(client.CoreV1().RESTClient(), "pods", "",
			func(o *metav1.ListOptions) { o.LabelSelector = selector }),
		ObjectType: &corev1.Pod{},
		Transform: func(object any) (any, error) {
			if pod, ok := object.(*corev1.Pod); ok {
				return sight(pod, time.Now()), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { t.saw(object.(*sighting)) },
			UpdateFunc: func(_, object any) { t.saw(object.(*sighting)) },
			DeleteFunc: func(object any) {
				if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = missed.Obj
				}
				t.lost(object.(*sighting))
			},
		},
	})
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	go informer.RunWithContext(watching)
	if t.stop = stop; !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		stop()
		ginkgo.Fail("stopped before the watch of the pods began")
	}
	return t
}

func sight(pod *corev1.Pod, at time.Time) *sighting {
	s := &sighting{at: at, scheduled: pod.Spec.NodeName != "", ready: framework.PodReady(pod), ObjectMeta: metav1.ObjectMeta{
		Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID,
		ResourceVersion: pod.ResourceVersion, CreationTimestamp: pod.CreationTimestamp,
	}}
	if pod.DeletionTimestamp != nil {
		return s
	}
	if pod.Status.Phase == corev1.PodFailed {
		s.failure = fmt.Errorf("pod %s/%s failed: %s %s", pod.Namespace, pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.RestartCount > 0 {
			s.failure = fmt.Errorf("a container of pod %s/%s restarted", pod.Namespace, pod.Name)
		}
	}
	return s
}

func (t *tracker) saw(pod *sighting) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil {
		t.failure = pod.failure
	}
	s := t.starts[pod.UID]
	if s == nil {
		s = &start{created: pod.at}
		// After a gap in the watch, a pod must not seem to have started at once.
		if pod.scheduled && pod.CreationTimestamp.Time.Before(pod.at) {
			s.created = pod.CreationTimestamp.Time
		}
		t.starts[pod.UID] = s
	}
	if pod.scheduled && s.scheduled.IsZero() {
		s.scheduled = pod.at
	}
	if pod.ready && s.ready.IsZero() {
		s.ready = pod.at
		t.started = append(t.started, *s)
	}
	if delete(t.ready, pod.UID); pod.ready {
		t.ready[pod.UID] = true
	}
}

func (t *tracker) lost(pod *sighting) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.starts, pod.UID)
	delete(t.ready, pod.UID)
}

// count also returns the first failure of a pod, of which none is tolerated.
func (t *tracker) count() (existing, ready int, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.starts), len(t.ready), t.failure
}

// take returns the starts that were completed since the last call.
func (t *tracker) take() []start {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.started
	t.started = nil
	return taken
}

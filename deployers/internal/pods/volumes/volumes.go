// Package volumes fills a pod's volumes, and keeps those that show API objects up to date.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// period is how often volumes are refreshed without a cause: that renews tokens, and repeats what failed.
const period = time.Minute

// Set is the volumes of one pod, each in a directory of its name.
type Set struct {
	client kubernetes.Interface
	node   *corev1.Node
	pod    atomic.Pointer[corev1.Pod]

	projections []*projection
	stale       chan struct{}
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// New fills in dir the volumes that are named. They are kept up to date until Close.
func New(ctx context.Context, client kubernetes.Interface, log *slog.Logger, dir string, pod *corev1.Pod, node *corev1.Node, names []string) (*Set, error) {
	s := &Set{client: client, node: node, stale: make(chan struct{}, 1)}
	s.pod.Store(pod)
	for _, volume := range pod.Spec.Volumes {
		if !slices.Contains(names, volume.Name) {
			continue
		}
		if err := s.add(ctx, filepath.Join(dir, volume.Name), volume); err != nil {
			return nil, fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", volume.Name, err)
		}
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, p := range s.projections {
		for _, source := range p.sources {
			if source.Secret != nil {
				s.watch(ctx, "secrets", source.Secret.Name, &corev1.Secret{})
			} else if source.ConfigMap != nil {
				s.watch(ctx, "configmaps", source.ConfigMap.Name, &corev1.ConfigMap{})
			}
		}
	}
	s.running.Go(func() { s.keepFresh(ctx, log) })
	return s, nil
}

func (s *Set) add(ctx context.Context, dir string, volume corev1.Volume) error {
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.Chmod(dir, 0o777)); err != nil || volume.EmptyDir != nil {
		return err
	}
	p, err := projectionOf(dir, volume.VolumeSource)
	if err != nil {
		return err
	}
	s.projections = append(s.projections, p)
	return s.refresh(ctx, p)
}

func (s *Set) watch(ctx context.Context, resource, name string, kind runtime.Object) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(s.client.CoreV1().RESTClient(), resource, s.pod.Load().Namespace, fields.OneTermEqualSelector("metadata.name", name)),
		ObjectType:    kind,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { s.markStale() }, UpdateFunc: func(_, _ any) { s.markStale() }, DeleteFunc: func(any) { s.markStale() },
		},
	})
	s.running.Go(func() { informer.RunWithContext(ctx) })
}

func (s *Set) markStale() {
	select {
	case s.stale <- struct{}{}:
	default:
	}
}

// keepFresh leaves a volume as it is when its source is gone, as a kubelet does.
func (s *Set) keepFresh(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.stale:
		case <-time.After(period):
		}
		for _, p := range s.projections {
			if err := s.refresh(ctx, p); err != nil && ctx.Err() == nil {
				log.Warn("cannot update a volume", "volume", filepath.Base(p.dir), "error", err)
			}
		}
	}
}

// Update shows a later version of the pod in the downward API.
func (s *Set) Update(pod *corev1.Pod) {
	old := s.pod.Swap(pod)
	if !maps.Equal(old.Labels, pod.Labels) || !maps.Equal(old.Annotations, pod.Annotations) || old.Generation != pod.Generation {
		s.markStale()
	}
}

// Close stops the updates.
func (s *Set) Close() {
	s.stop()
	s.running.Wait()
}

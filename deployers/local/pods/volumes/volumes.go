// Package volumes fills a pod's volumes, and keeps those that show API objects up to date.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

// Class is what a pod's users are to the files of its volumes, which on a real node belong to root.
type Class int

// In the order of their bits in a mode.
const (
	Owner Class = iota
	Group
	Others
)

// mode gives the owner the rights of the class, since in a container its user owns every file.
func (c Class) mode(mode fs.FileMode) fs.FileMode { return mode&^0o700 | mode<<(3*c)&0o700 }

// Set is the volumes of one pod, each in a directory of its name.
type Set struct {
	client kubernetes.Interface
	dir    string
	node   *corev1.Node
	class  Class
	pod    atomic.Pointer[corev1.Pod]

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	stale   chan struct{}

	mu     sync.Mutex
	filled map[string]*projection // nil for an emptyDir
}

// New returns a set without volumes. Those that it fills in dir are kept up to date until Close.
func New(client kubernetes.Interface, log *slog.Logger, dir string, pod *corev1.Pod, node *corev1.Node, class Class) *Set {
	s := &Set{client: client, dir: dir, node: node, class: class, stale: make(chan struct{}, 1), filled: map[string]*projection{}}
	s.pod.Store(pod)
	s.life, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.keepFresh(s.life, log) })
	return s
}

// Fill makes the volumes that a container mounts, unless they are there.
func (s *Set) Fill(ctx context.Context, mounts []corev1.VolumeMount) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, volume := range mounted(s.pod.Load(), mounts) {
		if _, filled := s.filled[volume.Name]; filled {
			continue
		}
		p, err := s.fill(ctx, volume)
		if err != nil {
			return failed(volume, err)
		}
		s.filled[volume.Name] = p
	}
	return nil
}

// Check refuses the kinds of volume that Fill cannot make.
func Check(pod *corev1.Pod, mounts []corev1.VolumeMount) error {
	for _, volume := range mounted(pod, mounts) {
		if _, err := projectionOf("", volume.VolumeSource); err != nil && volume.EmptyDir == nil {
			return failed(volume, err)
		}
	}
	return nil
}

func mounted(pod *corev1.Pod, mounts []corev1.VolumeMount) []corev1.Volume {
	return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		return !slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name })
	})
}

func failed(volume corev1.Volume, err error) error {
	return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", volume.Name, err)
}

func (s *Set) fill(ctx context.Context, volume corev1.Volume) (*projection, error) {
	dir := filepath.Join(s.dir, volume.Name)
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.Chmod(dir, 0o777)); err != nil || volume.EmptyDir != nil {
		return nil, err
	}
	p, err := projectionOf(dir, volume.VolumeSource)
	if err == nil {
		err = s.refresh(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	for _, source := range p.sources {
		if source.Secret != nil {
			s.watch(s.life, "secrets", source.Secret.Name, &corev1.Secret{})
		} else if source.ConfigMap != nil {
			s.watch(s.life, "configmaps", source.ConfigMap.Name, &corev1.ConfigMap{})
		}
	}
	return p, nil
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
		s.mu.Lock()
		filled := maps.Clone(s.filled)
		s.mu.Unlock()
		for name, p := range filled {
			if p == nil {
				continue
			}
			if err := s.refresh(ctx, p); err != nil && ctx.Err() == nil {
				log.Warn("cannot update a volume", "volume", name, "error", err)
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

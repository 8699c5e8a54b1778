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

	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// period is how often volumes are refreshed without a cause: that renews tokens, and repeats what failed.
const period = time.Minute

// Class is what a pod's users are to the files of its volumes, which on a real node belong to root.
// It matters where a container has one user.
type Class int

// In the order of their bits in a mode.
const (
	Owner Class = iota
	Group
	Others
)

// mode gives the owner the rights of the class, since in a container its user owns every file.
func (c Class) mode(mode fs.FileMode) fs.FileMode { return mode&^0o700 | mode<<(3*c)&0o700 }

// Config describes where a pod's volumes are made.
type Config struct {
	Client  kubernetes.Interface
	Log     *slog.Logger
	Sandbox *sandbox.Sandbox
	Node    *corev1.Node
	Class   Class
	// Group, if set, is given the volumes' files.
	Group *int
	// OpenClaim returns the directory that holds a claim's data.
	OpenClaim func(ctx context.Context, namespace, name string) (string, error)
}

// filled is a volume that is ready.
type filled struct {
	// source is as that of a sandbox.Mount.
	source   string
	writable bool
	// projection is nil unless the files come from the API.
	projection *projection
}

// Set is the volumes of one pod.
type Set struct {
	Config
	pod atomic.Pointer[corev1.Pod]

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	stale   chan struct{}

	mu     sync.Mutex
	filled map[string]filled
}

// New returns a set without volumes. Those that it fills are kept up to date until Close.
func New(config Config, pod *corev1.Pod) *Set {
	s := &Set{Config: config, stale: make(chan struct{}, 1), filled: map[string]filled{}}
	s.pod.Store(pod)
	s.life, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.keepFresh(s.life) })
	return s
}

// Fill makes the volumes that a container mounts, unless they are there.
func (s *Set) Fill(ctx context.Context, mounts []corev1.VolumeMount) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, volume := range mounted(s.pod.Load(), mounts) {
		if _, done := s.filled[volume.Name]; done {
			continue
		}
		made, err := s.fill(ctx, volume)
		if err != nil {
			return failed(volume, err)
		}
		s.filled[volume.Name] = made
	}
	return nil
}

// Source returns where a volume is that has been filled, as the source of a sandbox.Mount.
func (s *Set) Source(name string) (path string, writable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filled[name].source, s.filled[name].writable
}

// Check refuses the kinds of volume that Fill cannot make.
func Check(pod *corev1.Pod, mounts []corev1.VolumeMount) error {
	for _, volume := range mounted(pod, mounts) {
		if volume.EmptyDir != nil || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			continue
		}
		if _, err := projectionOf("", volume.VolumeSource); err != nil {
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

// fill keeps in memory all that may be secret, and an emptyDir that asks for it.
func (s *Set) fill(ctx context.Context, volume corev1.Volume) (made filled, err error) {
	pod := s.pod.Load()
	made = filled{source: filepath.Join(sandbox.Memory, "volumes", volume.Name), writable: true}
	switch claim := volume.PersistentVolumeClaim; {
	case claim != nil:
		made.writable = !claim.ReadOnly
		made.source, err = s.OpenClaim(ctx, pod.Namespace, claim.ClaimName)
	case volume.Ephemeral != nil:
		made.source, err = s.OpenClaim(ctx, pod.Namespace, pod.Name+"-"+volume.Name)
	case volume.EmptyDir != nil:
		if volume.EmptyDir.Medium == corev1.StorageMediumDefault {
			made.source = filepath.Join("volumes", volume.Name)
		}
		err = s.makeDir(made.source)
	default:
		made.writable = false
		made.projection, err = s.project(ctx, made.source, volume)
	}
	if err == nil && made.writable {
		err = s.share(ctx, made.source, 0o660)
	}
	return made, err
}

func (s *Set) path(source string) string { return filepath.Join(s.Sandbox.Dir(), source) }

func (s *Set) makeDir(source string) error {
	return errors.Join(os.MkdirAll(s.path(source), 0o777), os.Chmod(s.path(source), 0o777))
}

func (s *Set) share(ctx context.Context, source string, rights fs.FileMode) error {
	if s.Group == nil {
		return nil
	}
	return s.Sandbox.Share(ctx, source, *s.Group, rights)
}

func (s *Set) project(ctx context.Context, source string, volume corev1.Volume) (*projection, error) {
	if err := s.makeDir(source); err != nil {
		return nil, err
	}
	p, err := projectionOf(source, volume.VolumeSource)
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
		ListerWatcher: cache.NewListWatchFromClient(
			s.Client.CoreV1().RESTClient(), resource, s.pod.Load().Namespace, fields.OneTermEqualSelector("metadata.name", name)),
		ObjectType: kind,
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
func (s *Set) keepFresh(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.stale:
		case <-time.After(period):
		}
		s.mu.Lock()
		all := maps.Clone(s.filled)
		s.mu.Unlock()
		for name, volume := range all {
			if volume.projection == nil {
				continue
			}
			if err := s.refresh(ctx, volume.projection); err != nil && ctx.Err() == nil {
				s.Log.Warn("cannot update a volume", "volume", name, "error", err)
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

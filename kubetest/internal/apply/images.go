package apply

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
)

// Image is one of the user's images that the cluster can run.
type Image struct {
	// Name is how manifests refer to it.
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Pushed is its name in a registry, which Apply puts in Name's place. It is empty for an image that was loaded.
	Pushed string `json:"pushed,omitempty"`
}

// sameImage knows the registry and the tag that a name implies.
func sameImage(a, b string) bool {
	tagA, errA := name.NewTag(a)
	tagB, errB := name.NewTag(b)
	return errA == nil && errB == nil && tagA.Name() == tagB.Name()
}

// usePushedNames also changes other fields that hold a whole name with its tag, such as the variable that tells an operator what to run.
func (r *record) usePushedNames(content map[string]any) {
	for _, image := range r.Images {
		if image.Pushed == "" {
			continue
		}
		walk(content, func(fields map[string]any, key, value string) {
			if key == "image" && sameImage(value, image.Name) || value == image.Name && strings.Contains(value, ":") {
				if fields[key] = image.Pushed; key == "image" && fields["imagePullPolicy"] == string(corev1.PullNever) {
					fields["imagePullPolicy"] = string(corev1.PullIfNotPresent)
				}
			}
		})
	}
}

// walk visits each field of a decoded document that holds a string.
func walk(value any, visit func(fields map[string]any, key, value string)) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			walk(element, visit)
		}
	case map[string]any:
		for key, field := range v {
			if text, ok := field.(string); ok {
				visit(v, key, text)
			}
			walk(field, visit)
		}
	}
}

// ImageEnv tells commands each image's name on this cluster: controller:latest is in KUBETEST_IMAGE_CONTROLLER.
func (c Cluster) ImageEnv() (env []string, err error) {
	record, err := store(c.StateDir).load()
	if err != nil {
		return nil, err
	}
	for _, image := range record.Images {
		repository, _, _ := strings.Cut(path.Base(image.Name), ":")
		variable := "KUBETEST_IMAGE_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(repository))
		env = append(env, variable+"="+cmp.Or(image.Pushed, image.Name))
	}
	return env, nil
}

// Arch returns the commonest architecture of the Linux nodes, or "" if there are none.
func (c Cluster) Arch(ctx context.Context) (arch string, err error) {
	s, err := c.connect()
	if err != nil {
		return "", err
	}
	nodes, err := s.server.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux"})
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	counts := map[string]int{}
	for _, node := range nodes.Items {
		own := node.Labels[corev1.LabelArchStable]
		if counts[own]++; counts[own] > counts[arch] {
			arch = own
		}
	}
	return arch, err
}

// UsePushedNames is a Rewrite for the images that UseImages has recorded.
func (c Cluster) UsePushedNames(_ context.Context, objects []*object) (ids []string, err error) {
	known, err := store(c.StateDir).load()
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		known.usePushedNames(o.Object)
	}
	for _, image := range known.Images {
		ids = append(ids, image.Digest)
	}
	return ids, nil
}

// UseImages records the images that the cluster has been given, and deletes the pods that run an
// earlier version of a loaded one. A pushed image has a new name instead, so Apply replaces its pods.
func (c Cluster) UseImages(ctx context.Context, images []Image) error {
	s, err := c.connect()
	if err != nil {
		return err
	}
	known, err := s.store.load()
	if err != nil {
		return err
	}
	pods, err := s.server.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil && slices.ContainsFunc(images, func(image Image) bool { return image.Pushed == "" }) {
		return events.Classify(events.Infrastructure, err)
	}
	var group errgroup.Group
	for _, pod := range pods.Items {
		if !kube.PodEnded(&pod) && slices.ContainsFunc(kube.Containers(&pod.Spec), func(c corev1.Container) bool {
			return slices.ContainsFunc(images, func(image Image) bool {
				return image.Pushed == "" && !slices.Contains(known.Images, image) && sameImage(image.Name, c.Image)
			})
		}) {
			known.Replaced = append(known.Replaced, s.workloadOf(ctx, &pod))
			group.Go(func() error { return s.replacePod(ctx, pod) })
		}
	}
	if err := group.Wait(); err != nil {
		return events.Classify(events.Infrastructure, fmt.Errorf("replace the pods of changed images: %w", err))
	}
	return s.store.update(func(r *record) { r.Images, r.Replaced = images, known.Replaced })
}

func (s *session) replacePod(ctx context.Context, pod corev1.Pod) error {
	if err := s.DeletePod(ctx, &pod); err != nil || metav1.GetControllerOf(&pod) != nil || pod.DeletionTimestamp != nil {
		return err
	}
	// No controller will make this one again.
	old := pod
	pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels, Annotations: pod.Annotations}
	pod.Spec.EphemeralContainers, pod.Status = nil, corev1.PodStatus{}
	now, err := s.server.CoreV1().Pods(pod.Namespace).Create(ctx, &pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return s.PodRemade(&old, now)
}

// workloadOf returns the pod itself, its controller, or the Deployment above that.
func (s *session) workloadOf(ctx context.Context, pod *corev1.Pod) corev1.ObjectReference {
	owner := cmp.Or(metav1.GetControllerOf(pod), &metav1.OwnerReference{APIVersion: "v1", Kind: podKind, Name: pod.Name})
	if owner.Kind == "ReplicaSet" {
		if set, err := s.server.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{}); err == nil {
			owner = cmp.Or(metav1.GetControllerOf(set), owner)
		}
	}
	return corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}

// AwaitReplaced waits for the workloads whose pods UseImages deleted.
func (c Cluster) AwaitReplaced(ctx context.Context, timeout time.Duration) error {
	known, err := store(c.StateDir).load()
	if err == nil {
		err = c.Await(ctx, known.Replaced, timeout)
	}
	if err != nil {
		return err
	}
	return store(c.StateDir).update(func(r *record) { r.Replaced = nil })
}

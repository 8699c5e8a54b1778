package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/artifacts/events"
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
	record, err := loadRecord(c.StateDir)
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
	server, err := connect(c.Kubeconfig)
	if err != nil {
		return "", err
	}
	nodes, err := list[metav1.PartialObjectMetadata](ctx, server, address{APIVersion: "v1", Resource: "nodes"}, "labelSelector", corev1.LabelOSStable+"=linux")
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	counts := map[string]int{}
	for _, node := range nodes {
		own := node.Labels[corev1.LabelArchStable]
		if counts[own]++; counts[own] > counts[arch] {
			arch = own
		}
	}
	return arch, err
}

// UseImages records the images that the cluster has been given, and deletes the pods that run an
// earlier version of a loaded one. A pushed image has a new name instead, so Apply replaces its pods.
func (c Cluster) UseImages(ctx context.Context, images []Image) error {
	r, err := c.newRollout()
	if err != nil {
		return err
	}
	var changed []string
	for _, image := range images {
		if image.Pushed == "" && !slices.Contains(r.record.Images, image) {
			changed = append(changed, image.Name)
		}
		r.record.Images = append(slices.DeleteFunc(r.record.Images, func(old Image) bool { return sameImage(old.Name, image.Name) }), image)
	}
	if len(changed) > 0 {
		if err := r.replacePods(ctx, changed); err != nil {
			return events.Classify(events.Infrastructure, fmt.Errorf("replace the pods of %s: %w", strings.Join(changed, ", "), err))
		}
	}
	return r.record.save()
}

func (r *rollout) replacePods(ctx context.Context, images []string) error {
	pods, err := list[corev1.Pod](ctx, r.server, podAddress("", ""), "", "")
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return hasEnded(&pod) || !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
			return slices.ContainsFunc(images, func(image string) bool { return sameImage(image, c.Image) })
		})
	})
	var group errgroup.Group
	for _, pod := range pods {
		if owner := r.workloadOf(ctx, &pod); stageOf(owner) == workloads && !slices.Contains(r.record.Replaced, owner) {
			r.record.Replaced = append(r.record.Replaced, owner)
		}
		r.Log.Info(fmt.Sprintf("replacing the pod %s/%s", pod.Namespace, pod.Name))
		group.Go(func() error { return r.replacePod(ctx, pod) })
	}
	return group.Wait()
}

func (r *rollout) replacePod(ctx context.Context, pod corev1.Pod) error {
	at := podAddress(pod.Namespace, pod.Name)
	if err := r.server.deleteAndWait(ctx, at); err != nil {
		return err
	}
	if err := r.server.releaseLeases(ctx, at); err != nil || metav1.GetControllerOf(&pod) != nil || pod.DeletionTimestamp != nil {
		return err
	}
	// No controller will make this one again.
	pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences}
	pod.Spec.EphemeralContainers, pod.Status = nil, corev1.PodStatus{}
	return r.server.create(ctx, podAddress(at.Namespace, ""), pod, false)
}

// workloadOf returns the pod itself, its controller, or the Deployment above that.
func (r *rollout) workloadOf(ctx context.Context, pod *corev1.Pod) address {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return podAddress(pod.Namespace, pod.Name)
	}
	var set metav1.PartialObjectMetadata
	if owner.Kind == "ReplicaSet" && r.server.get(ctx, replicaSetAddress(pod.Namespace, owner.Name), &set) == nil {
		if above := metav1.GetControllerOf(&set); above != nil && above.Kind == "Deployment" {
			owner = above
		}
	}
	return address{owner.APIVersion, owner.Kind, strings.ToLower(owner.Kind) + "s", pod.Namespace, owner.Name}
}

// releaseLeases deletes the Leases of a pod that is gone. Its successor would otherwise be
// ready, but do nothing until they expire, which takes controller-runtime 15 seconds.
func (s *server) releaseLeases(ctx context.Context, pod address) error {
	at := address{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Resource: "leases", Namespace: pod.Namespace}
	leases, err := list[coordinationv1.Lease](ctx, s, at, "", "")
	if apierrors.IsForbidden(err) {
		return nil
	}
	for _, lease := range leases {
		// The holder is the host name and a random suffix; a StatefulSet's new pod has the old one's name.
		if at.Name = lease.Name; lease.Spec.HolderIdentity != nil && strings.HasPrefix(*lease.Spec.HolderIdentity, pod.Name+"_") && apierrors.IsNotFound(s.get(ctx, pod, new(struct{}))) {
			err = errors.Join(err, s.delete(ctx, at))
		}
	}
	return err
}

func (r *rollout) releaseLeasesOfLeavers(ctx context.Context) (err error) {
	for _, it := range r.items {
		for pod := range it.leaving {
			err = errors.Join(err, r.server.releaseLeases(ctx, pod))
		}
	}
	return events.Classify(events.Infrastructure, err)
}

// AwaitReplaced waits, as Apply would, for the workloads whose pods UseImages deleted and for the webhooks in their namespaces.
func (c Cluster) AwaitReplaced(ctx context.Context, timeout time.Duration) error {
	if record, err := loadRecord(c.StateDir); err != nil || len(record.Replaced) == 0 {
		return err
	}
	r, err := c.newRollout()
	if err != nil {
		return err
	}
	awaited := slices.Clone(r.record.Replaced)
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		at := address{APIVersion: "admissionregistration.k8s.io/v1", Kind: kind, Resource: strings.ToLower(kind) + "s"}
		configurations, err := list[map[string]any](ctx, r.server, at, "", "")
		if err != nil {
			return events.Classify(events.Infrastructure, err)
		}
		for _, content := range configurations {
			configuration := object{Object: content}
			if at.Name = configuration.GetName(); !strings.HasPrefix(at.Name, probePrefix) && slices.ContainsFunc(hooksOf(&configuration), func(h hook) bool {
				return slices.ContainsFunc(r.record.Replaced, func(a address) bool { return a.Namespace == h.ClientConfig.Service.Namespace })
			}) {
				awaited = append(awaited, at)
			}
		}
	}
	for _, a := range awaited {
		it := newItem(a)
		it.located, it.applied, r.items = true, true, append(r.items, it)
	}
	if err := r.run(ctx, timeout); err != nil {
		return err
	}
	r.record.Replaced = nil
	return r.record.save()
}

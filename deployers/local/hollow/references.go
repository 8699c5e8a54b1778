package hollow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	failedMount = "FailedMount"
	configError = "CreateContainerConfigError"
	// rootCA is in every namespace and is mounted by nearly every pod, so it is not looked up.
	rootCA = "kube-root-ca.crt"
)

// reference is a pod's use of a Secret or a ConfigMap.
type reference struct {
	secret   bool
	name     string
	keys     []string
	optional *bool
}

// find returns the first of a reference's keys that its object lacks. A missing object is the API's error.
func (r reference) find(ctx context.Context, client kubernetes.Interface, namespace string) (missingKey string, err error) {
	if r.optional != nil && *r.optional || !r.secret && r.name == rootCA {
		return "", nil
	}
	var have []string
	if r.secret {
		secret, err := client.CoreV1().Secrets(namespace).Get(ctx, r.name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		have = slices.Collect(maps.Keys(secret.Data))
	} else {
		configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, r.name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		have = slices.AppendSeq(slices.Collect(maps.Keys(configMap.Data)), maps.Keys(configMap.BinaryData))
	}
	for _, key := range r.keys {
		if !slices.Contains(have, key) {
			return key, nil
		}
	}
	return "", nil
}

func (r reference) notFound() string {
	if r.secret {
		return fmt.Sprintf("secret %q not found", r.name)
	}
	return fmt.Sprintf("configmap %q not found", r.name)
}

// checkMounts returns a complaint, as its error, about the first volume whose source is missing.
func checkMounts(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	for _, volume := range usedVolumes(pod) {
		for _, r := range volumeReferences(volume) {
			key, err := r.find(ctx, client, pod.Namespace)
			var cause string
			switch {
			case apierrors.IsNotFound(err):
				cause = r.notFound()
			case err != nil:
				return err
			case key == "":
				continue
			case r.secret:
				cause = "references non-existent secret key: " + key
			default:
				cause = "configmap references non-existent config key: " + key
			}
			return complaint{failedMount, fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, cause)}
		}
	}
	return nil
}

// usedVolumes leaves out those that no container asks for, as a kubelet does.
func usedVolumes(pod *corev1.Pod) []corev1.Volume {
	used := map[string]bool{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range c.VolumeMounts {
			used[mount.Name] = true
		}
		for _, device := range c.VolumeDevices {
			used[device.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return !used[v.Name] })
}

func volumeReferences(volume corev1.Volume) (references []reference) {
	add := func(secret bool, name string, items []corev1.KeyToPath, optional *bool) {
		r := reference{secret: secret, name: name, optional: optional}
		for _, item := range items {
			r.keys = append(r.keys, item.Key)
		}
		references = append(references, r)
	}
	if s := volume.Secret; s != nil {
		add(true, s.SecretName, s.Items, s.Optional)
	}
	if c := volume.ConfigMap; c != nil {
		add(false, c.Name, c.Items, c.Optional)
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			if s := source.Secret; s != nil {
				add(true, s.Name, s.Items, s.Optional)
			}
			if c := source.ConfigMap; c != nil {
				add(false, c.Name, c.Items, c.Optional)
			}
		}
	}
	return references
}

// checkConfig returns a complaint, as its error, if a kubelet could not configure a container.
func checkConfig(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, c *corev1.Container) error {
	for _, r := range environmentReferences(c) {
		switch key, err := r.find(ctx, client, pod.Namespace); {
		case apierrors.IsNotFound(err):
			return complaint{configError, r.notFound()}
		case err != nil:
			return err
		case key != "" && r.secret:
			return complaint{configError, fmt.Sprintf("couldn't find key %s in Secret %s/%s", key, pod.Namespace, r.name)}
		case key != "":
			return complaint{configError, fmt.Sprintf("couldn't find key %s in ConfigMap %s/%s", key, pod.Namespace, r.name)}
		}
	}
	if user, nonRoot := runsAs(pod, c); nonRoot != nil && *nonRoot && user != nil && *user == 0 {
		return complaint{configError, fmt.Sprintf("container's runAsUser breaks non-root policy (pod: %q, container: %s)", fullName(pod), c.Name)}
	}
	return nil
}

func environmentReferences(c *corev1.Container) (references []reference) {
	for _, from := range c.EnvFrom {
		if s := from.SecretRef; s != nil {
			references = append(references, reference{secret: true, name: s.Name, optional: s.Optional})
		}
		if m := from.ConfigMapRef; m != nil {
			references = append(references, reference{name: m.Name, optional: m.Optional})
		}
	}
	for _, variable := range c.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			s := from.SecretKeyRef
			references = append(references, reference{secret: true, name: s.Name, keys: []string{s.Key}, optional: s.Optional})
		case from.ConfigMapKeyRef != nil:
			m := from.ConfigMapKeyRef
			references = append(references, reference{name: m.Name, keys: []string{m.Key}, optional: m.Optional})
		}
	}
	return references
}

// runsAs returns a container's own settings, or else its pod's.
func runsAs(pod *corev1.Pod, c *corev1.Container) (user *int64, nonRoot *bool) {
	if s := pod.Spec.SecurityContext; s != nil {
		user, nonRoot = s.RunAsUser, s.RunAsNonRoot
	}
	if s := c.SecurityContext; s != nil {
		user, nonRoot = cmp.Or(s.RunAsUser, user), cmp.Or(s.RunAsNonRoot, nonRoot)
	}
	return user, nonRoot
}

// fullName is how a kubelet's messages name a pod.
func fullName(pod *corev1.Pod) string {
	return fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
}

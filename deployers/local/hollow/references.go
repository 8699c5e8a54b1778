package hollow

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	failedMount = "FailedMount"
	configError = "CreateContainerConfigError"
	neverPull   = "ErrImageNeverPull"
	// rootCA is in every namespace and is mounted by nearly every pod, so it is not looked up.
	rootCA = "kube-root-ca.crt"
)

// findMissing returns the first of a reference's keys that its object lacks. A missing object is the API's error.
func findMissing(ctx context.Context, client kubernetes.Interface, namespace string, r kube.Reference) (key string, err error) {
	if r.Optional || r.Kind == kube.ConfigMap && r.Name == rootCA {
		return "", nil
	}
	data, err := r.Read(ctx, client, namespace)
	return r.MissingKey(data), err
}

func notFound(r kube.Reference) string {
	return fmt.Sprintf("%s %q not found", strings.ToLower(string(r.Kind)), r.Name)
}

// checkMounts returns a complaint, as its error, about the first volume whose source is missing.
func checkMounts(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	for _, volume := range kube.UsedVolumes(&pod.Spec) {
		for _, r := range kube.VolumeReferences(volume) {
			key, err := findMissing(ctx, client, pod.Namespace, r)
			var cause string
			switch {
			case apierrors.IsNotFound(err):
				cause = notFound(r)
			case err != nil:
				return err
			case key == "":
				continue
			case r.Kind == kube.Secret:
				cause = "references non-existent secret key: " + key
			default:
				cause = "configmap references non-existent config key: " + key
			}
			return complaint{failedMount, fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, cause)}
		}
	}
	return nil
}

// checkConfig returns a complaint, as its error, if a kubelet could not configure a container.
func checkConfig(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, c *corev1.Container) error {
	for _, r := range kube.EnvReferences(c) {
		switch key, err := findMissing(ctx, client, pod.Namespace, r); {
		case apierrors.IsNotFound(err):
			return complaint{configError, notFound(r)}
		case err != nil:
			return err
		case key != "":
			return complaint{configError, fmt.Sprintf("couldn't find key %s in %s %s/%s", key, r.Kind, pod.Namespace, r.Name)}
		}
	}
	if user, nonRoot := runsAs(pod, c); nonRoot != nil && *nonRoot && user != nil && *user == 0 {
		return complaint{
			configError, fmt.Sprintf("container's runAsUser breaks non-root policy (pod: %q, container: %s)", fullName(pod), c.Name),
		}
	}
	return nil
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

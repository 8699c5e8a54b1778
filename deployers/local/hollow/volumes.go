package hollow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

var errUnbound = errors.New("PVC is not bound")

// volumesAttached says whether the Node shows each of a pod's attachable volumes
// as both attached and in use, which is when a kubelet would mount it.
func (t *tenant) volumesAttached(ctx context.Context, pod *corev1.Pod) (bool, error) {
	f, name := t.fleet, t.node
	var volumes []corev1.UniqueVolumeName
	var resolved bool
	f.with(name, func(*machine) { volumes, resolved = t.volumes, t.resolved })
	if !resolved {
		var err error
		if volumes, err = f.attachables(ctx, pod); err != nil {
			return false, err
		}
		f.with(name, func(*machine) { t.volumes, t.resolved = volumes, true })
		if len(volumes) > 0 {
			f.nodeQueue.Add(name)
		}
	}
	if len(volumes) == 0 {
		return true, nil
	}
	node := new(corev1.Node)
	if found, err := unpack(f.nodes.GetStore(), name, node); !found {
		return false, err
	}
	for _, volume := range volumes {
		attached := slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == volume })
		if !attached || !slices.Contains(node.Status.VolumesInUse, volume) {
			return false, nil
		}
	}
	return true, nil
}

func (f *Fleet) attachables(ctx context.Context, pod *corev1.Pod) ([]corev1.UniqueVolumeName, error) {
	var names []corev1.UniqueVolumeName
	for _, volume := range kube.UsedVolumes(&pod.Spec) {
		var claim string
		switch {
		case volume.PersistentVolumeClaim != nil:
			claim = volume.PersistentVolumeClaim.ClaimName
		case volume.Ephemeral != nil:
			claim = pod.Name + "-" + volume.Name
		default:
			continue
		}
		name, err := f.attachable(ctx, pod.Namespace, claim)
		if apierrors.IsNotFound(err) || errors.Is(err, errUnbound) {
			return nil, complaint{
				failedMount, fmt.Sprintf("Unable to attach or mount volumes: error processing PVC %s/%s: %v", pod.Namespace, claim, err),
			}
		}
		if err != nil {
			return nil, fmt.Errorf("the claim %s: %w", claim, err)
		}
		if name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// attachable returns "" for a claim whose volume needs no attaching.
func (f *Fleet) attachable(ctx context.Context, namespace, claimName string) (corev1.UniqueVolumeName, error) {
	claim, err := f.client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, claimName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if claim.Status.Phase != corev1.ClaimBound {
		return "", errUnbound
	}
	volume, err := f.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || volume.Spec.CSI == nil {
		return "", err
	}
	source := volume.Spec.CSI
	driver, err := f.client.StorageV1().CSIDrivers().Get(ctx, source.Driver, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err): // an unlisted driver attaches
	case err != nil:
		return "", err
	case driver.Spec.AttachRequired != nil && !*driver.Spec.AttachRequired:
		return "", nil
	}
	return corev1.UniqueVolumeName("kubernetes.io/csi/" + source.Driver + "^" + source.VolumeHandle), nil
}

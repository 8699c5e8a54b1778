// Package sidecar does for the disk store what a CSI driver's external
// provisioner and attacher do for a cloud: it turns the claims and attachments
// that Kubernetes' own controllers write into disk operations.
package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/deployers/addons/internal/reconcile"
)

const (
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
	fsTypeParameter         = "csi.storage.k8s.io/fstype"
	defaultFSType           = "ext4"

	// Smaller requests are rounded up, as on a cloud: a journal needs room.
	smallestDisk = 16 << 20
	largestDisk  = 1 << 40
)

// Controller is the provisioner and the attacher.
type Controller struct {
	Client kubernetes.Interface
	Disks  store.Store
	Log    *slog.Logger
}

// Run works until ctx ends.
func (c Controller) Run(ctx context.Context) error {
	watch := informers.NewSharedInformerFactory(c.Client, 0)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return reconcile.Run(ctx, c.Log, watch.Core().V1().PersistentVolumeClaims().Informer(), c.syncClaim)
	})
	group.Go(func() error {
		return reconcile.Run(ctx, c.Log, watch.Core().V1().PersistentVolumes().Informer(), c.syncVolume)
	})
	group.Go(func() error {
		return reconcile.Run(ctx, c.Log, watch.Storage().V1().VolumeAttachments().Informer(), c.syncAttachment)
	})
	return group.Wait()
}

// syncClaim makes a disk and a volume for a claim that the volume binder handed to us.
func (c Controller) syncClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Annotations[provisionerAnnotation] != store.Driver || claim.Spec.StorageClassName == nil ||
		claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return nil
	}
	class, err := c.Client.StorageV1().StorageClasses().Get(ctx, *claim.Spec.StorageClassName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if reason := refusal(claim); reason != nil {
		return c.refuse(ctx, claim, reason)
	}
	volume := volumeFor(claim, class)
	if err := c.Disks.Create(ctx, volume.Name, volume.Spec.Capacity.Storage().Value()); err != nil {
		return err
	}
	_, err = c.Client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	if err == nil {
		c.Log.Info("created", "disk", volume.Name, "claim", claim.Namespace+"/"+claim.Name)
	}
	return ignoreExisting(err)
}

// refusal says why no disk can satisfy claim.
func refusal(claim *corev1.PersistentVolumeClaim) error {
	for _, mode := range claim.Spec.AccessModes {
		if mode != corev1.ReadWriteOnce && mode != corev1.ReadWriteOncePod {
			return fmt.Errorf("a disk attaches to one node at a time: ask for ReadWriteOnce or ReadWriteOncePod, not %s", mode)
		}
	}
	switch spec := claim.Spec; {
	case spec.VolumeMode != nil && *spec.VolumeMode != corev1.PersistentVolumeFilesystem:
		return errors.New("raw block volumes are not offered: ask for volumeMode Filesystem")
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return errors.New("a new disk is always empty: remove the claim's data source")
	case spec.Selector != nil:
		return errors.New("a claim with a selector cannot be provisioned: remove the selector")
	case spec.Resources.Requests.Storage().CmpInt64(largestDisk) > 0:
		return errors.New("the largest disk is 1Ti: ask for less")
	}
	return nil
}

// refuse tells the claim's owner, where "kubectl describe" shows it.
func (c Controller) refuse(ctx context.Context, claim *corev1.PersistentVolumeClaim, reason error) error {
	_, err := c.Client.CoreV1().Events(claim.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "refused-" + string(claim.UID)},
		InvolvedObject: *referenceTo(claim),
		Source:         corev1.EventSource{Component: store.Driver},
		Type:           corev1.EventTypeWarning, Reason: "ProvisioningFailed", Message: reason.Error(),
		Count: 1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	return ignoreExisting(err)
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	size := resource.NewQuantity(max(claim.Spec.Resources.Requests.Storage().Value(), smallestDisk), resource.BinarySI)
	source := &corev1.CSIPersistentVolumeSource{Driver: store.Driver, VolumeHandle: name, FSType: class.Parameters[fsTypeParameter]}
	if source.FSType == "" {
		source.FSType = defaultFSType
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: store.Driver}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: source},
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *size},
			AccessModes:                   claim.Spec.AccessModes,
			ClaimRef:                      referenceTo(claim),
			StorageClassName:              class.Name,
			MountOptions:                  class.MountOptions,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy, // the API server fills it in
		},
	}
}

// syncVolume deletes the disk of a released volume, and then the volume.
func (c Controller) syncVolume(ctx context.Context, volume *corev1.PersistentVolume) error {
	if volume.Annotations[provisionedByAnnotation] != store.Driver || volume.Spec.CSI == nil ||
		volume.Status.Phase != corev1.VolumeReleased ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	if err := c.Disks.Delete(ctx, volume.Spec.CSI.VolumeHandle); err != nil || volume.DeletionTimestamp != nil {
		return err
	}
	c.Log.Info("deleted", "disk", volume.Spec.CSI.VolumeHandle)
	return reconcile.IgnoreNotFound(c.Client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{}))
}

func referenceTo(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim",
		Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
	}
}

func ignoreExisting(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

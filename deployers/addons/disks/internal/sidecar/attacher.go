package sidecar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/deployers/addons/internal/reconcile"
)

const (
	// finalizer holds a VolumeAttachment until its disk has left the node.
	finalizer = "external-attacher/disks-kubetest-io"
	// handleAnnotation lets a detach finish after the PersistentVolume is gone.
	handleAnnotation = store.Driver + "/handle"
)

func (c Controller) syncAttachment(ctx context.Context, attachment *storagev1.VolumeAttachment) error {
	switch {
	case attachment.Spec.Attacher != store.Driver:
		return nil
	case attachment.DeletionTimestamp != nil:
		return c.detach(ctx, attachment.DeepCopy())
	case !slices.Contains(attachment.Finalizers, finalizer):
		return c.hold(ctx, attachment.DeepCopy())
	case !attachment.Status.Attached:
		return c.attach(ctx, attachment.DeepCopy())
	}
	return nil
}

// hold adds the finalizer. The update brings the attachment back for attach.
func (c Controller) hold(ctx context.Context, attachment *storagev1.VolumeAttachment) error {
	name := attachment.Spec.Source.PersistentVolumeName
	if name == nil {
		return errors.New("the attachment names no PersistentVolume")
	}
	volume, err := c.Client.CoreV1().PersistentVolumes().Get(ctx, *name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if volume.Spec.CSI == nil {
		return fmt.Errorf("the PersistentVolume %s is not a CSI volume", *name)
	}
	metav1.SetMetaDataAnnotation(&attachment.ObjectMeta, handleAnnotation, volume.Spec.CSI.VolumeHandle)
	attachment.Finalizers = append(attachment.Finalizers, finalizer)
	_, err = c.Client.StorageV1().VolumeAttachments().Update(ctx, attachment, metav1.UpdateOptions{})
	return err
}

func (c Controller) attach(ctx context.Context, attachment *storagev1.VolumeAttachment) error {
	handle, node := attachment.Annotations[handleAnnotation], attachment.Spec.NodeName
	failure := c.Disks.Attach(ctx, handle, node)
	switch reported := attachment.Status.AttachError; {
	case failure == nil:
		attachment.Status = storagev1.VolumeAttachmentStatus{Attached: true}
	case reported != nil && reported.Message == failure.Error():
		return failure
	default:
		attachment.Status.AttachError = &storagev1.VolumeError{Time: metav1.Now(), Message: failure.Error()}
	}
	_, err := c.Client.StorageV1().VolumeAttachments().UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
	if err = errors.Join(failure, err); err == nil {
		c.Log.Info("attached", "disk", handle, "node", node)
	}
	return err
}

func (c Controller) detach(ctx context.Context, attachment *storagev1.VolumeAttachment) error {
	at := slices.Index(attachment.Finalizers, finalizer)
	if at < 0 {
		return nil
	}
	handle, node := attachment.Annotations[handleAnnotation], attachment.Spec.NodeName
	left, err := c.Disks.Detach(ctx, handle, node)
	if err != nil {
		return err
	}
	// The queue comes back within a second, which would be added to the lag.
	if left > time.Second {
		return reconcile.ErrPending
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(left):
	}
	attachment.Finalizers = slices.Delete(attachment.Finalizers, at, at+1)
	_, err = c.Client.StorageV1().VolumeAttachments().Update(ctx, attachment, metav1.UpdateOptions{})
	if err == nil {
		c.Log.Info("detached", "disk", handle, "node", node)
	}
	return reconcile.IgnoreNotFound(err)
}

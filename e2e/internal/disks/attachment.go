package disks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// Three parties have a view of an attachment, and all must agree: the
// VolumeAttachment, the node's status, and the provider where it can be asked.

// awaitAttached waits until node holds the disk and reports it in use.
func (d *disk) awaitAttached(ctx context.Context, node string) {
	ginkgo.GinkgoHelper()
	d.f.Await(ctx, control.Controller, fmt.Sprintf("%s to be attached to %s and in use there", d, node), func(ctx context.Context) error {
		if err := d.attached(ctx, node); err != nil {
			return err
		}
		status, err := d.statusOn(ctx, node)
		if err == nil && !status.inUse {
			return errors.New("the node does not list it in volumesInUse")
		}
		return err
	})
}

// attached returns nil if node, and no other, holds the disk, and nothing has asked for a detach.
func (d *disk) attached(ctx context.Context, node string) error {
	attachment, err := d.attachment(ctx, node)
	switch {
	case err != nil:
		return err
	case attachment == nil:
		return errors.New("it has no VolumeAttachment for that node")
	case !attachment.Status.Attached || attachment.DeletionTimestamp != nil:
		return errors.New(describe(attachment))
	}
	if status, err := d.statusOn(ctx, node); err != nil {
		return err
	} else if !status.attached {
		return errors.New("the node does not list it in volumesAttached")
	}
	return d.askProvider(ctx, func(view control.Disk) error {
		if !slices.Equal(view.AttachedTo, []string{node}) {
			return fmt.Errorf("the provider has it attached to %v", view.AttachedTo)
		}
		return nil
	})
}

// awaitDetached waits until node no longer holds the disk, and returns how long that took.
func (d *disk) awaitDetached(ctx context.Context, node string) time.Duration {
	ginkgo.GinkgoHelper()
	return d.f.Await(ctx, control.DiskDetach, fmt.Sprintf("%s to detach from %s", d, node), func(ctx context.Context) error {
		if attachment, err := d.attachment(ctx, node); err != nil {
			return err
		} else if attachment != nil {
			return errors.New(describe(attachment))
		}
		if status, err := d.statusOn(ctx, node); err != nil {
			return err
		} else if status.attached {
			return errors.New("the node still lists it in volumesAttached")
		}
		return d.askProvider(ctx, notAttachedTo(node))
	})
}

// awaitUnused waits until node reports that it has unmounted the disk.
func (d *disk) awaitUnused(ctx context.Context, node string) {
	ginkgo.GinkgoHelper()
	d.f.Await(ctx, control.DiskDetach, fmt.Sprintf("%s to stop using %s", node, d), func(ctx context.Context) error {
		status, err := d.statusOn(ctx, node)
		if status.inUse {
			return errors.New("the node still lists it in volumesInUse")
		}
		return err
	})
}

// detach asks the provider itself, and takes it at its word: when it answers, the disk has left.
func (d *disk) detach(ctx context.Context, node string) {
	ginkgo.GinkgoHelper()
	d.f.Await(ctx, control.DiskDetach, fmt.Sprintf("%s to detach from %s on request", d, node), func(ctx context.Context) error {
		err := d.f.Control().DetachDisk(ctx, d.handle(), node)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return errors.New("the provider was still at it")
		}
		return framework.GiveUp(err)
	})
	gomega.Expect(d.askProvider(ctx, notAttachedTo(node))).To(gomega.Succeed(), "after the provider reported the detach of %s done", d)
}

func notAttachedTo(node string) func(control.Disk) error {
	return func(view control.Disk) error {
		if slices.Contains(view.AttachedTo, node) {
			return errors.New("the provider still has it attached to " + node)
		}
		return nil
	}
}

// askProvider passes where the deployer has no way to ask.
func (d *disk) askProvider(ctx context.Context, judge func(control.Disk) error) error {
	view, err := d.f.Control().Disk(ctx, d.handle())
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return err
	}
	return judge(view)
}

// attachment returns nil if the disk has no VolumeAttachment for node.
func (d *disk) attachment(ctx context.Context, node string) (*storagev1.VolumeAttachment, error) {
	list, err := d.f.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, attachment := range list.Items {
		volume := attachment.Spec.Source.PersistentVolumeName
		if volume != nil && *volume == d.volume.Name && attachment.Spec.NodeName == node {
			return &attachment, nil
		}
	}
	return nil, nil
}

func describe(attachment *storagev1.VolumeAttachment) string {
	text := fmt.Sprintf("its VolumeAttachment says attached=%t", attachment.Status.Attached)
	if attachment.DeletionTimestamp == nil {
		text += ", and no detach has been asked for"
	} else {
		text += ", and the detach that was asked for has not finished"
	}
	for _, failure := range []*storagev1.VolumeError{attachment.Status.AttachError, attachment.Status.DetachError} {
		if failure != nil {
			text += ": " + failure.Message
		}
	}
	return text
}

type nodeStatus struct{ attached, inUse bool }

func (d *disk) statusOn(ctx context.Context, name string) (nodeStatus, error) {
	node, err := d.f.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nodeStatus{}, err
	}
	unique := corev1.UniqueVolumeName("kubernetes.io/csi/" + d.volume.Spec.CSI.Driver + "^" + d.handle())
	return nodeStatus{
		attached: slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == unique }),
		inUse:    slices.Contains(node.Status.VolumesInUse, unique),
	}, nil
}

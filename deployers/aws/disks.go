package aws

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

func (d deployer) Disk(ctx context.Context, ref deployers.Ref, handle string) (control.Disk, error) {
	a, err := connect(ctx, d.Deployer.Host, ref)
	if err != nil {
		return control.Disk{}, err
	}
	disk, err := a.volume(ctx, handle)
	if err != nil || len(disk.AttachedTo) == 0 {
		return disk, err
	}
	machines, err := a.List(ctx)
	for _, m := range machines {
		if at := slices.Index(disk.AttachedTo, m.ID); at >= 0 {
			disk.AttachedTo[at] = m.Name
		}
	}
	return disk, err
}

func (d deployer) DetachDisk(ctx context.Context, ref deployers.Ref, handle, node string) error {
	a, err := connect(ctx, d.Deployer.Host, ref)
	if err != nil {
		return err
	}
	if disk, err := a.volume(ctx, handle); err != nil || len(disk.AttachedTo) == 0 {
		return err
	}
	machines, err := a.List(ctx)
	if err != nil {
		return err
	}
	m, err := kubeadm.Named(machines, node)
	if err != nil {
		return err
	}
	err = apply(ctx, a, a.ec2.DetachVolume, &ec2.DetachVolumeInput{VolumeId: &handle, InstanceId: &m.ID, Force: new(true)},
		"IncorrectState", "InvalidAttachment.NotFound", "InvalidVolume.NotFound")
	if err != nil {
		return fmt.Errorf("detach %s from %s: %w", handle, node, err)
	}
	return a.backoff.Poll(ctx, func() (bool, error) {
		disk, err := a.volume(ctx, handle)
		return !slices.Contains(disk.AttachedTo, m.ID), err
	})
}

// volume names the instances that it is attached to by their IDs.
func (a *account) volume(ctx context.Context, id string) (control.Disk, error) {
	found, err := a.describeVolumes(ctx, &ec2.DescribeVolumesInput{VolumeIds: []string{id}})
	if isNotFound(err) || err == nil && (len(found) == 0 || isGoing(found[0])) {
		return control.Disk{}, nil
	}
	if err != nil {
		return control.Disk{}, fmt.Errorf("look up the volume %s: %w", id, err)
	}
	disk := control.Disk{Exists: true}
	for _, attachment := range found[0].Attachments {
		if attachment.State != types.VolumeAttachmentStateDetached {
			disk.AttachedTo = append(disk.AttachedTo, sdk.ToString(attachment.InstanceId))
		}
	}
	return disk, nil
}

func (a *account) describeVolumes(ctx context.Context, in *ec2.DescribeVolumesInput) ([]types.Volume, error) {
	pages := ec2.NewDescribeVolumesPaginator(a.ec2, in)
	return list(ctx, a, pages, func(page *ec2.DescribeVolumesOutput) []types.Volume { return page.Volumes })
}

func isGoing(volume types.Volume) bool {
	return volume.State == types.VolumeStateDeleting || volume.State == types.VolumeStateDeleted
}

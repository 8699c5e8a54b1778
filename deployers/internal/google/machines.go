package google

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// List returns the cluster's instances.
func (p *Project) List(ctx context.Context) ([]kubeadm.Machine, error) {
	items, err := p.instances()(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	var machines []kubeadm.Machine
	for _, i := range items {
		if p.isOurName(i.name) {
			machines = append(machines, kubeadm.Machine{Name: i.name, ID: i.name, Zone: path.Dir(i.Name)})
		}
	}
	return machines, nil
}

// Console returns the last megabyte of an instance's serial port.
func (p *Project) Console(ctx context.Context, m kubeadm.Machine) (string, error) {
	output, err := Read(ctx, p, Compute(p).Instances.GetSerialPortOutput(p.ID, m.Zone, m.Name).Context(ctx).Do)
	if err != nil {
		return "", err
	}
	return output.Contents, nil
}

// disk is Compute Engine's view of the disk with a CSI volume handle.
func (p *Project) disk(ctx context.Context, handle string) (control.Disk, error) {
	var disk *compute.Disk
	var err error
	switch parts := strings.Split(handle, "/"); {
	case len(parts) != 6 || parts[0] != "projects" || parts[4] != "disks":
		return control.Disk{}, fmt.Errorf("%q is not a disk's handle, which is projects/PROJECT/zones/ZONE/disks/NAME", handle)
	case parts[2] == "regions":
		disk, err = Read(ctx, p, Compute(p).RegionDisks.Get(p.ID, parts[3], parts[5]).Context(ctx).Do)
	default:
		disk, err = Read(ctx, p, Compute(p).Disks.Get(p.ID, parts[3], parts[5]).Context(ctx).Do)
	}
	if IsNotFound(err) {
		return control.Disk{}, nil
	}
	if err != nil {
		return control.Disk{}, fmt.Errorf("look up the disk %s: %w", handle, err)
	}
	view := control.Disk{Exists: true}
	for _, user := range disk.Users {
		view.AttachedTo = append(view.AttachedTo, path.Base(user))
	}
	return view, nil
}

// detachDisk takes a disk from one of the cluster's nodes, whatever the node thinks.
func (p *Project) detachDisk(ctx context.Context, handle, node string) error {
	attached := func() (bool, error) {
		disk, err := p.disk(ctx, handle)
		return slices.Contains(disk.AttachedTo, node), err
	}
	if yes, err := attached(); !yes {
		return err
	}
	machines, err := p.List(ctx)
	if err != nil {
		return err
	}
	m, err := kubeadm.Named(machines, node)
	if err != nil {
		return err
	}
	instance, err := Read(ctx, p, Compute(p).Instances.Get(p.ID, m.Zone, m.Name).Context(ctx).Do)
	if err != nil {
		return fmt.Errorf("look up %s: %w", node, err)
	}
	for _, disk := range instance.Disks {
		if path.Base(disk.Source) != path.Base(handle) {
			continue
		}
		if err := Change(ctx, p, Compute(p).Instances.DetachDisk(p.ID, m.Zone, m.Name, disk.DeviceName).Context(ctx).Do); err != nil {
			if yes, unknown := attached(); yes || unknown != nil { // else the cluster's own detach came first
				return fmt.Errorf("detach %s from %s: %w", handle, node, err)
			}
		}
	}
	return nil
}

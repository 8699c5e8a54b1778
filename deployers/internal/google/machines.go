package google

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

func machineOf(i *compute.Instance) kubeadm.Machine {
	m := kubeadm.Machine{Name: i.Name, ID: i.Name, Zone: parseLink(i.SelfLink).scope}
	for _, card := range i.NetworkInterfaces {
		for _, config := range card.AccessConfigs {
			m.Address = cmp.Or(m.Address, config.NatIP)
		}
	}
	return m
}

// Refresh returns a machine as it is now.
func (p *Project) Refresh(ctx context.Context, m kubeadm.Machine) (kubeadm.Machine, error) {
	found, err := Get(ctx, p, p.Compute.Instances.Get(p.ID, m.Zone, m.Name))
	if err != nil {
		return m, fmt.Errorf("look up %s: %w", m.Name, err)
	}
	return machineOf(found), nil
}

func (p *Project) instances(ctx context.Context) ([]*compute.Instance, error) {
	call := p.Compute.Instances.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.InstanceAggregatedList) ([]*compute.Instance, []string) {
		return flatten(page.Items, func(s compute.InstancesScopedList) []*compute.Instance { return s.Instances }), page.Unreachables
	})
}

// List returns the cluster's instances.
func (p *Project) List(ctx context.Context) ([]kubeadm.Machine, error) {
	items, err := p.instances(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	var machines []kubeadm.Machine
	for _, i := range items {
		if p.isOurName(i.Name) {
			machines = append(machines, machineOf(i))
		}
	}
	return machines, nil
}

// Console returns the last megabyte of an instance's serial port.
func (p *Project) Console(ctx context.Context, m kubeadm.Machine) (string, error) {
	output, err := Get(ctx, p, p.Compute.Instances.GetSerialPortOutput(p.ID, m.Zone, m.Name))
	if err != nil {
		return "", err
	}
	return output.Contents, nil
}

// disk is Compute Engine's view of the disk with a CSI volume handle.
func (p *Project) disk(ctx context.Context, handle string) (control.Disk, error) {
	parts := strings.Split(handle, "/")
	if len(parts) != 6 || parts[0] != "projects" || parts[4] != "disks" {
		return control.Disk{}, fmt.Errorf("%q is not a disk's handle, which is projects/PROJECT/zones/ZONE/disks/NAME", handle)
	}
	var disk *compute.Disk
	var err error
	if at := parseLink(handle); at.level == regional {
		disk, err = Get(ctx, p, p.Compute.RegionDisks.Get(p.ID, at.scope, at.name))
	} else {
		disk, err = Get(ctx, p, p.Compute.Disks.Get(p.ID, at.scope, at.name))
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
	holder, err := Get(ctx, p, p.Compute.Instances.Get(p.ID, m.Zone, m.Name))
	if err != nil {
		return fmt.Errorf("look up %s: %w", node, err)
	}
	for _, disk := range holder.Disks {
		if path.Base(disk.Source) != path.Base(handle) {
			continue
		}
		if err := Change(ctx, p, p.Compute.Instances.DetachDisk(p.ID, m.Zone, m.Name, disk.DeviceName)); err != nil {
			if yes, unknown := attached(); yes || unknown != nil { // else the cluster's own detach came first
				return fmt.Errorf("detach %s from %s: %w", handle, node, err)
			}
		}
	}
	return nil
}

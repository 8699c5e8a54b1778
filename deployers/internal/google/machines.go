package google

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// instance is what we read of one.
type instance struct {
	Name, SelfLink    string
	NetworkInterfaces []struct{ AccessConfigs []struct{ NatIP string } }
	Disks             []struct{ Source, DeviceName string }
}

func (i instance) machine() kubeadm.Machine {
	m := kubeadm.Machine{Name: i.Name, ID: i.Name, Zone: scopeOf(i.SelfLink)}
	for _, card := range i.NetworkInterfaces {
		for _, config := range card.AccessConfigs {
			m.Address = cmp.Or(m.Address, config.NatIP)
		}
	}
	return m
}

// Refresh returns a machine as it is now.
func (p *Project) Refresh(ctx context.Context, m kubeadm.Machine) (kubeadm.Machine, error) {
	found, err := Get[instance](ctx, p, p.MachinePath(m))
	if err != nil {
		return m, fmt.Errorf("look up %s: %w", m.Name, err)
	}
	return found.machine(), nil
}

// List returns the cluster's instances.
func (p *Project) List(ctx context.Context) ([]kubeadm.Machine, error) {
	items, err := list[instance](ctx, p, p.Path("aggregated", "instances"), nil)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	var machines []kubeadm.Machine
	for _, i := range items {
		if p.isOurName(i.Name) {
			machines = append(machines, i.machine())
		}
	}
	return machines, nil
}

// Console returns the last megabyte of an instance's serial port.
func (p *Project) Console(ctx context.Context, m kubeadm.Machine) (string, error) {
	output, err := Get[struct{ Contents string }](ctx, p, p.MachinePath(m)+"/serialPort")
	return output.Contents, err
}

// disk is Compute Engine's view of the disk with a CSI volume handle.
func (p *Project) disk(ctx context.Context, handle string) (control.Disk, error) {
	parts := strings.Split(handle, "/")
	if len(parts) != 6 || parts[0] != "projects" || parts[4] != "disks" {
		return control.Disk{}, fmt.Errorf("%q is not a disk's handle, which is projects/PROJECT/zones/ZONE/disks/NAME", handle)
	}
	disk, err := Get[struct{ Users []string }](ctx, p, p.Path(parts[2:]...))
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
	holder, err := Get[instance](ctx, p, p.MachinePath(m))
	if err != nil {
		return fmt.Errorf("look up %s: %w", node, err)
	}
	for _, disk := range holder.Disks {
		if path.Base(disk.Source) != path.Base(handle) {
			continue
		}
		if err := p.Change(ctx, Request{Path: p.MachinePath(m) + "/detachDisk", Query: url.Values{"deviceName": {disk.DeviceName}}}); err != nil {
			if yes, unknown := attached(); yes || unknown != nil { // else the cluster's own detach came first
				return fmt.Errorf("detach %s from %s: %w", handle, node, err)
			}
		}
	}
	return nil
}

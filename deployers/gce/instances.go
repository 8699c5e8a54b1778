package gce

import (
	"context"
	"fmt"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const bootDiskGB = 50

// instances is a kubeadm.Cloud.
type instances struct{ *google.Project }

func (c instances) Launch(ctx context.Context, m kubeadm.Machine, script string) (kubeadm.Machine, error) {
	s, err := cloud.Load[site](c.Ref, name)
	if err != nil {
		return m, err
	}
	mark, size, image := cloud.MarkOf(c.Ref), c.Ref.Options["node-size"], s.Images.Worker
	// A worker gets no account: with one, any pod could read a replica's script, and so the CA's key.
	var accounts []*compute.ServiceAccount
	if m.IsReplica() {
		size, image = c.Ref.Options["master-size"], s.Images.Replica
		accounts = []*compute.ServiceAccount{{Email: c.Ref.Options["master-service-account"], Scopes: []string{compute.ComputeScope}}}
	}
	m.ID = m.Name
	return m, google.Create(ctx, c.Project, "instance "+m.Name, google.Compute(c.Project).Instances.Insert(c.ID, m.Zone, &compute.Instance{
		Name: m.Name, Labels: mark, Tags: &compute.Tags{Items: []string{c.Prefix()}},
		MachineType: "zones/" + m.Zone + "/machineTypes/" + size, ServiceAccounts: accounts,
		Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: "startup-script", Value: &script}}},
		Disks: []*compute.AttachedDisk{{
			Boot: true, AutoDelete: true,
			InitializeParams: &compute.AttachedDiskInitializeParams{SourceImage: image, DiskSizeGb: bootDiskGB, Labels: mark},
		}},
		NetworkInterfaces: []*compute.NetworkInterface{{
			Subnetwork: s.Place.Subnetwork, AccessConfigs: []*compute.AccessConfig{{Type: "ONE_TO_ONE_NAT"}},
		}},
	}).Context(ctx).Do)
}

func (c instances) Terminate(ctx context.Context, m kubeadm.Machine) error {
	return google.Delete(ctx, c.Project, google.Compute(c.Project).Instances.Delete(c.ID, m.Zone, m.Name).Context(ctx).Do)
}

func (c instances) Power(ctx context.Context, m kubeadm.Machine, on bool) (err error) {
	if on {
		err = google.Change(ctx, c.Project, google.Compute(c.Project).Instances.Start(c.ID, m.Zone, m.Name).Context(ctx).Do)
	} else {
		err = google.Change(ctx, c.Project, google.Compute(c.Project).Instances.Stop(c.ID, m.Zone, m.Name).Context(ctx).Do)
	}
	if err != nil {
		return fmt.Errorf("switch the power of %s: %w", m.Name, err)
	}
	return nil
}

func (c instances) Balance(ctx context.Context, m kubeadm.Machine, serving bool) (err error) {
	pools, region := google.Compute(c.Project).TargetPools, google.RegionOf(m.Zone)
	members := []*compute.InstanceReference{{Instance: "projects/" + c.ID + "/zones/" + m.Zone + "/instances/" + m.Name}}
	if serving {
		err = google.Change(ctx, c.Project, pools.AddInstance(c.ID, region, c.balancerName(), &compute.TargetPoolsAddInstanceRequest{Instances: members}).Context(ctx).Do)
	} else {
		err = google.Change(ctx, c.Project, pools.RemoveInstance(c.ID, region, c.balancerName(), &compute.TargetPoolsRemoveInstanceRequest{Instances: members}).Context(ctx).Do)
	}
	if err != nil {
		return fmt.Errorf("change the API's balancer for %s: %w", m.Name, err)
	}
	return nil
}

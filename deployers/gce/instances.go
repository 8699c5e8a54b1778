package gce

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const (
	scriptKey = "startup-script"
	// An instance's end may be this near, and this far.
	shortestLife = 5 * time.Minute // 30 seconds, and time for the call's repeats
	longestLife  = 120*24*time.Hour - time.Hour
)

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
		if email := c.Ref.Options[optionAccount]; email != "" {
			accounts = []*compute.ServiceAccount{{Email: email, Scopes: []string{"https://www.googleapis.com/auth/compute"}}}
		}
	}
	disk := &compute.AttachedDiskInitializeParams{SourceImage: image,
		DiskSizeGb: int64(c.Ref.Options.Int(cloud.OptionDiskSize)), Labels: mark}
	if kind := google.DiskType(size); kind != "" {
		disk.DiskType = "zones/" + m.Zone + "/diskTypes/" + kind
	}
	instance := &compute.Instance{
		Name: m.Name, Labels: mark, Tags: &compute.Tags{Items: []string{c.Prefix()}},
		MachineType: "zones/" + m.Zone + "/machineTypes/" + size, ServiceAccounts: accounts,
		Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: scriptKey, Value: &script}}},
		Disks:    []*compute.AttachedDisk{{Boot: true, AutoDelete: true, InitializeParams: disk}},
		NetworkInterfaces: []*compute.NetworkInterface{
			{Subnetwork: s.Place.Subnetwork, AccessConfigs: []*compute.AccessConfig{{Type: "ONE_TO_ONE_NAT"}}},
		},
	}
	if end := c.end(); !end.IsZero() {
		instance.Scheduling = &compute.Scheduling{TerminationTime: end.Format(time.RFC3339), InstanceTerminationAction: "DELETE"}
	}
	if err := google.Create(ctx, c.Project, "instance "+m.Name, c.Compute.Instances.Insert(c.ID, m.Zone, instance)); err != nil {
		return m, err
	}
	return c.Refresh(ctx, m)
}

// end returns when Compute Engine is to delete an instance that starts now, or zero for never.
func (c instances) end() time.Time {
	switch left := time.Until(c.Ref.Expires); {
	case c.Ref.Expires.IsZero() || left > longestLife:
		return time.Time{}
	case left < shortestLife:
		return time.Now().Add(shortestLife).UTC().Truncate(time.Second)
	}
	return c.Ref.Expires.UTC().Truncate(time.Second)
}

func (c instances) EraseScript(ctx context.Context, m kubeadm.Machine) error {
	changedMeanwhile := func(err error) bool { return google.HasStatus(err, http.StatusPreconditionFailed) }
	return c.Backoff.Retry(ctx, changedMeanwhile, func(ctx context.Context) error {
		found, err := google.Get(ctx, c.Project, c.Compute.Instances.Get(c.ID, m.Zone, m.Name))
		if err != nil || found.Metadata == nil {
			return err
		}
		rest := &compute.Metadata{
			Fingerprint: found.Metadata.Fingerprint, ForceSendFields: []string{"Items"},
			Items: slices.DeleteFunc(found.Metadata.Items, func(item *compute.MetadataItems) bool { return item.Key == scriptKey }),
		}
		return google.Change(ctx, c.Project, c.Compute.Instances.SetMetadata(c.ID, m.Zone, m.Name, rest))
	})
}

func (c instances) Terminate(ctx context.Context, m kubeadm.Machine) error {
	return google.Delete(ctx, c.Project, c.Compute.Instances.Delete(c.ID, m.Zone, m.Name))
}

func (c instances) Power(ctx context.Context, m kubeadm.Machine, on bool) (err error) {
	if on {
		err = google.Change(ctx, c.Project, c.Compute.Instances.Start(c.ID, m.Zone, m.Name))
	} else {
		err = google.Change(ctx, c.Project, c.Compute.Instances.Stop(c.ID, m.Zone, m.Name))
	}
	if err != nil {
		return fmt.Errorf("switch the power of %s: %w", m.Name, err)
	}
	return nil
}

func (c instances) Balance(ctx context.Context, m kubeadm.Machine, serving bool) (err error) {
	pools, region := c.Compute.TargetPools, google.RegionOf(m.Zone)
	members := []*compute.InstanceReference{{Instance: c.Path("zones", m.Zone, "instances", m.Name)}}
	if serving {
		request := &compute.TargetPoolsAddInstanceRequest{Instances: members}
		err = google.Change(ctx, c.Project, pools.AddInstance(c.ID, region, c.balancerName(), request))
	} else {
		request := &compute.TargetPoolsRemoveInstanceRequest{Instances: members}
		err = google.Change(ctx, c.Project, pools.RemoveInstance(c.ID, region, c.balancerName(), request))
	}
	if err != nil {
		return fmt.Errorf("change the API's balancer for %s: %w", m.Name, err)
	}
	return nil
}

package gce

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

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
	var accounts []serviceAccount
	if m.IsReplica() {
		size, image = c.Ref.Options["master-size"], s.Images.Replica
		if email := c.Ref.Options[optionAccount]; email != "" {
			accounts = []serviceAccount{{Email: email, Scopes: []string{"https://www.googleapis.com/auth/compute"}}}
		}
	}
	disk := newDisk{SourceImage: image, GB: c.Ref.Options.Int(cloud.OptionDiskSize), Labels: mark}
	if kind := google.DiskType(size); kind != "" {
		disk.Type = "zones/" + m.Zone + "/diskTypes/" + kind
	}
	var schedule scheduling
	if end := c.end(); !end.IsZero() {
		schedule = scheduling{TerminationTime: end, TerminationAction: "DELETE"}
	}
	err = c.Create(ctx, "instance "+m.Name, c.Path("zones", m.Zone, "instances"), instance{
		Name: m.Name, Labels: mark, Tags: networkTags{[]string{c.Prefix()}},
		MachineType: "zones/" + m.Zone + "/machineTypes/" + size, ServiceAccounts: accounts,
		Metadata: metadata{Items: []metadataItem{{scriptKey, script}}},
		Disks:    []attachedDisk{{Boot: true, AutoDelete: true, New: disk}}, Scheduling: schedule,
		NetworkInterfaces: []networkInterface{{Subnetwork: s.Place.Subnetwork, AccessConfigs: []accessConfig{{"ONE_TO_ONE_NAT"}}}},
	})
	if err != nil {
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
		found, err := google.Get[struct{ Metadata metadata }](ctx, c.Project, c.MachinePath(m))
		if err != nil {
			return err
		}
		found.Metadata.Items = slices.DeleteFunc(found.Metadata.Items, func(item metadataItem) bool { return item.Key == scriptKey })
		return c.Change(ctx, google.Request{Path: c.MachinePath(m) + "/setMetadata", Body: found.Metadata})
	})
}

func (c instances) Terminate(ctx context.Context, m kubeadm.Machine) error {
	return c.Delete(ctx, c.MachinePath(m))
}

func (c instances) Power(ctx context.Context, m kubeadm.Machine, on bool) error {
	verb := "stop"
	if on {
		verb = "start"
	}
	if err := c.Change(ctx, google.Request{Path: c.MachinePath(m) + "/" + verb}); err != nil {
		return fmt.Errorf("%s %s: %w", verb, m.Name, err)
	}
	return nil
}

func (c instances) Balance(ctx context.Context, m kubeadm.Machine, serving bool) error {
	verb := "removeInstance"
	if serving {
		verb = "addInstance"
	}
	err := c.Change(ctx, google.Request{
		Path: c.Path("regions", google.RegionOf(m.Zone), "targetPools", c.balancerName(), verb), Body: poolChange{[]poolMember{{c.MachinePath(m)}}},
	})
	if err != nil {
		return fmt.Errorf("change the API's balancer for %s: %w", m.Name, err)
	}
	return nil
}

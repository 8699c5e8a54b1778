package gce

import (
	"context"
	"fmt"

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
	var accounts []serviceAccount
	if m.IsReplica() {
		size, image = c.Ref.Options["master-size"], s.Images.Replica
		accounts = []serviceAccount{{Email: c.Ref.Options["master-service-account"], Scopes: []string{"https://www.googleapis.com/auth/compute"}}}
	}
	m.ID = m.Name
	return m, c.Create(ctx, "instance "+m.Name, c.Path("zones", m.Zone, "instances"), instance{
		Name: m.Name, Labels: mark, Tags: networkTags{[]string{c.Prefix()}},
		MachineType: "zones/" + m.Zone + "/machineTypes/" + size, ServiceAccounts: accounts,
		Metadata:          metadata{Items: []metadataItem{{"startup-script", script}}},
		Disks:             []attachedDisk{{Boot: true, AutoDelete: true, New: newDisk{SourceImage: image, GB: bootDiskGB, Labels: mark}}},
		NetworkInterfaces: []networkInterface{{Subnetwork: s.Place.Subnetwork, AccessConfigs: []accessConfig{{"ONE_TO_ONE_NAT"}}}},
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

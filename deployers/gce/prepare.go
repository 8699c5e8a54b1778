package gce

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strconv"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// site is what Prepare leaves for Launch.
type site struct {
	Place  google.Place `json:"place"`
	Images images       `json:"images"`
}

func (c instances) Prepare(ctx context.Context) (kubeadm.Site, error) {
	var s site
	var address string
	err := cloud.Together(ctx,
		func(ctx context.Context) (err error) { s.Place, err = c.Locate(ctx); return err },
		func(ctx context.Context) (err error) { s.Images, err = c.findImages(ctx); return err })
	if err == nil {
		if !c.Ref.Expires.IsZero() && c.end().IsZero() {
			c.Log.Warn("the machines will not end themselves, since Compute Engine cannot schedule that over 120 days ahead")
		}
		cloud.WarnOfBilling(c.Log, c.Ref, c.end(), "its balancers, their addresses and the disks of claims", "project="+c.ID)
		err = cloud.Together(ctx,
			func(ctx context.Context) error { return c.CreateNetwork(ctx, s.Place, true) },
			func(ctx context.Context) (err error) {
				address, err = c.createBalancer(ctx, s.Place.Region)
				return err
			})
	}
	if err != nil {
		return kubeadm.Site{}, err
	}
	return kubeadm.Site{
		Host: address, Zones: s.Place.Zones, ProviderID: "gce://" + c.ID + "/@ZONE@/@NAME@",
	}, cloud.Save(c.Ref, name, s)
}

// balancerName names the address, the pool and the forwarding rule of the API.
func (c instances) balancerName() string { return c.Prefix() + "-api" }

func (c instances) createBalancer(ctx context.Context, region string) (string, error) {
	name, description := c.balancerName(), cloud.MarkOf(c.Ref).Description()
	address := c.Compute.Addresses.Insert(c.ID, region, &compute.Address{Name: name, Description: description})
	pool := c.Compute.TargetPools.Insert(c.ID, region, &compute.TargetPool{Name: name, Description: description})
	err := cloud.Together(ctx,
		func(ctx context.Context) error { return google.Create(ctx, c.Project, "address", address) },
		func(ctx context.Context) error { return google.Create(ctx, c.Project, "target pool", pool) })
	if err != nil {
		return "", err
	}
	reserved, err := google.Get(ctx, c.Project, c.Compute.Addresses.Get(c.ID, region, name))
	if err != nil {
		return "", fmt.Errorf("read the address: %w", err)
	}
	rule := c.Compute.ForwardingRules.Insert(c.ID, region, &compute.ForwardingRule{
		Name: name, Description: description, Target: c.Path("regions", region, "targetPools", name),
		IPAddress: reserved.Address, IPProtocol: "TCP", PortRange: strconv.Itoa(kubeadm.APIPort),
	})
	return reserved.Address, google.Create(ctx, c.Project, "forwarding rule", rule)
}

func (c instances) Parts(version string) (kubeadm.Parts, error) {
	s, err := cloud.Load[site](c.Ref, name)
	// The registry has no v31.
	controller := kubeadm.ForMinor(version, map[string]string{
		"v1.31": "v30.0.0", "v1.32": "v32.2.5", "v1.33": "v33.4.0", "v1.34": "v34.0.0",
		"v1.35": "v35.0.2", "v1.36": "v36.0.7", "v1.37": "v37.0.1",
	})
	const images = "registry.k8s.io/cloud-provider-gcp/"
	return kubeadm.Parts{
		ControllerImage:   images + "cloud-controller-manager:" + controller,
		ControllerCommand: []string{"/cloud-controller-manager", "--cloud-provider=gce"},
		CloudConfig: fmt.Sprintf("[global]\nproject-id = %s\nnetwork-project-id = %s\nnetwork-name = %s\nsubnetwork-name = %s\n"+
			"node-tags = %s\nnode-instance-prefix = %[5]s\nmultizone = true\n",
			c.ID, cmp.Or(c.Ref.Options["network-project"], c.ID), path.Base(s.Place.Network), path.Base(s.Place.Subnetwork), c.Prefix()),
		Driver:      "pd.csi.storage.gke.io",
		DriverImage: images + "gcp-compute-persistent-disk-csi-driver:v1.22.1",
		ControllerArgs: []string{"--endpoint=unix:/csi/csi.sock", "--run-node-service=false",
			"--extra-labels=" + cloud.MarkOf(c.Ref).Pairs()},
		NodeArgs: []string{"--endpoint=unix:/csi/csi.sock", "--run-controller-service=false", "--node-name=$(CSI_NODE_NAME)"},
	}, err
}

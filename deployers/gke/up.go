package gke

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/container/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/internal/kube"
)

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	e, err := d.connect(ctx, ref)
	if err != nil {
		return deployers.Cluster{}, err
	}
	place, err := e.Locate(ctx)
	if err != nil {
		return deployers.Cluster{}, err
	}
	cloud.WarnOfBilling(e.Log, ref, time.Time{}, "", "project="+e.ID) // GKE cannot end a cluster by itself
	if err := e.CreateNetwork(ctx, place, false); err != nil {
		return deployers.Cluster{}, err
	}
	want.Nodes = cloud.Workers(want)
	var made *container.Cluster
	if ref.Options["region"] != "" && ref.Options["zone"] == "" {
		made, err = e.create(ctx, place.Region, e.design(place, want, place.Zones))
		if errors.Is(err, cloud.ErrStockout) {
			err = fmt.Errorf("a regional cluster needs room in each of %s; "+
				"choose another region or size, or set --option zone for a zonal one: %w", strings.Join(place.Zones, ", "), err)
		}
	} else {
		err = cloud.InSomeZone(e.Log, "the cluster", place.Zones, func(zone string) (err error) {
			made, err = e.create(ctx, zone, e.design(place, want, []string{zone}))
			if errors.Is(err, cloud.ErrStockout) {
				if stuck := e.delete(ctx, zone); stuck != nil {
					return fmt.Errorf("delete the cluster that found no room in %s: %w", zone, stuck)
				}
			}
			return err
		})
	}
	if err != nil {
		return deployers.Cluster{}, err
	}
	return e.attach(ctx, made, want.Nodes)
}

// design gives each zone a pool of its own. One pool over all zones could only hold a multiple of their number.
func (e engine) design(place google.Place, want deployers.Spec, zones []string) *container.Cluster {
	options, mark := e.Ref.Options, cloud.MarkOf(e.Ref)
	design := &container.Cluster{
		Name: e.Prefix(), ResourceLabels: mark, Locations: zones, InitialClusterVersion: wantedVersion(e.Ref, want),
		Network: place.Network, Subnetwork: place.Subnetwork,
		IpAllocationPolicy: &container.IPAllocationPolicy{
			UseIpAliases: true, ClusterSecondaryRangeName: options["pod-range"], ServicesSecondaryRangeName: options["service-range"],
		},
	}
	if channel := options["release-channel"]; channel != "" && channel != noChannel {
		design.ReleaseChannel = &container.ReleaseChannel{Channel: strings.ToUpper(channel)}
	}
	if ranges := cloud.Ranges(options, cloud.OptionAPIFrom); len(ranges) > 0 {
		// Left out, the field could admit every machine in Google's cloud.
		admitted := &container.MasterAuthorizedNetworksConfig{Enabled: true, ForceSendFields: []string{"GcpPublicCidrsAccessEnabled"}}
		for _, cidr := range ranges {
			admitted.CidrBlocks = append(admitted.CidrBlocks, &container.CidrBlock{CidrBlock: cidr})
		}
		design.ControlPlaneEndpointsConfig = &container.ControlPlaneEndpointsConfig{
			IpEndpointsConfig: &container.IPEndpointsConfig{Enabled: true, EnablePublicEndpoint: true, AuthorizedNetworksConfig: admitted},
		}
	}
	image := options["node-image"]
	image = cmp.Or(map[string]string{"gci": "cos_containerd", "cos": "cos_containerd", "ubuntu": "ubuntu_containerd"}[image], image)
	for i, zone := range zones {
		design.NodePools = append(design.NodePools, &container.NodePool{
			Name: "p" + strconv.Itoa(i), Locations: []string{zone}, InitialNodeCount: share(want.Nodes, len(zones), i),
			ForceSendFields: []string{"InitialNodeCount"},
			Config: &container.NodeConfig{
				MachineType: options["node-size"], ImageType: strings.ToUpper(image), Tags: []string{e.Prefix()}, ResourceLabels: mark,
				DiskSizeGb: int64(options.Int(cloud.OptionDiskSize)), DiskType: google.DiskType(options["node-size"]),
			},
		})
	}
	return design
}

// share returns how many of the nodes the pool at index gets.
func share(nodes, pools, index int) int64 { return int64((nodes + pools - 1 - index) / pools) }

func (e engine) create(ctx context.Context, location string, design *container.Cluster) (made *container.Cluster, err error) {
	e.Log.Info("creating the cluster in " + location)
	err = change(ctx, e, location, e.api.Clusters.Create(e.parent(location), &container.CreateClusterRequest{Cluster: design}))
	// The call takes no request ID. Our name is unique, so a conflict means that an earlier attempt got through.
	if err != nil && !google.HasStatus(err, http.StatusConflict) {
		return made, fmt.Errorf("create the cluster: %w", err)
	}
	err = e.Backoff.Poll(ctx, func() (_ bool, err error) {
		if made, err = google.Get(ctx, e.Project, e.api.Clusters.Get(e.path(location))); err != nil {
			return false, err
		}
		switch made.Status {
		case "PROVISIONING", "RECONCILING":
			return false, nil
		case "RUNNING":
			return true, nil
		}
		return true, failure("it is "+made.Status+": "+made.StatusMessage, made.Conditions)
	})
	if err != nil {
		return made, fmt.Errorf("create the cluster: %w", err)
	}
	return made, nil
}

// authorityOf returns the CA's certificate of a cluster that has an API server.
func authorityOf(c *container.Cluster) ([]byte, error) {
	authority, err := base64.StdEncoding.DecodeString(cmp.Or(c.MasterAuth, &container.MasterAuth{}).ClusterCaCertificate)
	if err != nil || len(authority) == 0 || c.Endpoint == "" {
		return nil, errors.New("GKE gave the cluster no endpoint or no certificate")
	}
	return authority, nil
}

// attach writes the kubeconfig and waits until the cluster is usable.
func (e engine) attach(ctx context.Context, made *container.Cluster, nodes int) (deployers.Cluster, error) {
	authority, err := authorityOf(made)
	if err != nil {
		return deployers.Cluster{}, err
	}
	if err := cloud.WriteKubeconfig(e.Ref, made.Endpoint, authority, pluginUser(e.Ref)); err != nil {
		return deployers.Cluster{}, err
	}
	client, err := cloud.Client(e.Ref, e.Authorize)
	if err != nil {
		return deployers.Cluster{}, err
	}
	e.Log.Info("waiting for the nodes")
	if err := kube.WaitNodes(ctx, client, "", nodes); err != nil {
		return deployers.Cluster{}, err
	}
	if err := kube.WaitServiceAccount(ctx, client, metav1.NamespaceDefault); err != nil {
		return deployers.Cluster{}, err
	}
	cluster := deployers.Cluster{Zones: made.Locations, Timeouts: google.Timeouts(), Features: []control.Feature{
		{Name: control.Containers}, {Name: control.LoadBalancer}, {Name: control.PodDisks}, {Name: control.Resize},
	}}
	// Cloud DNS does without kube-dns, and so without its autoscaler.
	if network := made.NetworkConfig; network == nil || network.DnsConfig == nil || network.DnsConfig.ClusterDns != "CLOUD_DNS" {
		cluster.Features = append(cluster.Features, control.Feature{Name: control.DNSAutoscaler})
	}
	return cluster, nil
}

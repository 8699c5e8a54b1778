package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/internal/kube"
)

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	e, err := d.connect(ref)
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
	var made clusterState
	if ref.Options["region"] != "" && ref.Options["zone"] == "" {
		made, err = e.create(ctx, place.Region, e.design(place, want, place.Zones))
		if errors.Is(err, cloud.ErrStockout) {
			err = fmt.Errorf("a regional cluster needs room in each of %s; choose another region or size, or set --option zone for a zonal one: %w", strings.Join(place.Zones, ", "), err)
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
func (e engine) design(place google.Place, want deployers.Spec, zones []string) cluster {
	options, mark := e.Ref.Options, cloud.MarkOf(e.Ref)
	design := cluster{
		Name: e.Prefix(), ResourceLabels: mark, Locations: zones, InitialClusterVersion: wantedVersion(e.Ref, want),
		Network: place.Network, Subnetwork: place.Subnetwork,
		IPAllocationPolicy: ipAllocation{UseIPAliases: true, PodRange: options["pod-range"], ServiceRange: options["service-range"]},
	}
	if channel := options["release-channel"]; channel != "" && channel != noChannel {
		design.ReleaseChannel = releaseChannel{Channel: strings.ToUpper(channel)}
	}
	if ranges := cloud.Ranges(options, cloud.OptionAPIFrom); len(ranges) > 0 {
		design.Endpoints.IP = ipEndpoints{Enabled: true, Public: true, Authorized: authorizedNetworks{Enabled: true}}
		for _, cidr := range ranges {
			design.Endpoints.IP.Authorized.Blocks = append(design.Endpoints.IP.Authorized.Blocks, cidrBlock{cidr})
		}
	}
	image := options["node-image"]
	image = cmp.Or(map[string]string{"gci": "cos_containerd", "cos": "cos_containerd", "ubuntu": "ubuntu_containerd"}[image], image)
	for i, zone := range zones {
		design.NodePools = append(design.NodePools, nodePool{
			Name: "p" + strconv.Itoa(i), Locations: []string{zone}, InitialNodeCount: share(want.Nodes, len(zones), i),
			Config: nodeConfig{
				MachineType: options["node-size"], ImageType: strings.ToUpper(image), Tags: []string{e.Prefix()}, ResourceLabels: mark,
				DiskGB: options.Int(cloud.OptionDiskSize), DiskType: google.DiskType(options["node-size"]),
			},
		})
	}
	return design
}

// share returns how many of the nodes the pool at index gets.
func share(nodes, pools, index int) int { return (nodes + pools - 1 - index) / pools }

func (e engine) create(ctx context.Context, location string, design cluster) (made clusterState, err error) {
	e.Log.Info("creating the cluster in " + location)
	err = e.change(ctx, location, request(http.MethodPost, e.parent(location)+"/clusters", createRequest{design}))
	// The call takes no request ID. Our name is unique, so a conflict means that an earlier attempt got through.
	if err != nil && !google.HasStatus(err, http.StatusConflict) {
		return made, fmt.Errorf("create the cluster: %w", err)
	}
	err = e.Backoff.Poll(ctx, func() (_ bool, err error) {
		if made, err = get[clusterState](ctx, e, e.path(location)); err != nil {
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

// attach writes the kubeconfig and waits until the cluster is usable.
func (e engine) attach(ctx context.Context, made clusterState, nodes int) (deployers.Cluster, error) {
	authority := made.MasterAuth.ClusterCACertificate
	if len(authority) == 0 || made.Endpoint == "" {
		return deployers.Cluster{}, errors.New("GKE gave the cluster no endpoint or no certificate")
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
	if made.NetworkConfig.DNSConfig.ClusterDNS != "CLOUD_DNS" { // which does without kube-dns, and so without its autoscaler
		cluster.Features = append(cluster.Features, control.Feature{Name: control.DNSAutoscaler})
	}
	return cluster, nil
}

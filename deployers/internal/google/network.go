package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const (
	nodeRange = "10.40.0.0/20"
	nodePorts = "30000-32767"
)

// Place is where a cluster goes.
type Place struct {
	Region string   `json:"region"`
	Zones  []string `json:"zones"`
	// Network and Subnetwork are paths that start with projects/.
	Network    string `json:"network"`
	Subnetwork string `json:"subnetwork"`

	own  bool   // the network is ours to create
	note string // what the user should know
}

// RegionOf returns the region of a zone.
func RegionOf(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }

// Region returns the region that the options choose.
func (p *Project) Region() string {
	fallback := defaultRegion
	if zones := p.Ref.Options.List("zone"); len(zones) > 0 {
		fallback = RegionOf(zones[0])
	}
	return cmp.Or(p.Ref.Options["region"], fallback)
}

// Locate works out the place from the options, and creates nothing.
func (p *Project) Locate(ctx context.Context) (Place, error) {
	place := Place{Region: p.Region(), Zones: p.Ref.Options.List("zone")}
	region, err := Read(ctx, p, Compute(p).Regions.Get(p.ID, place.Region).Context(ctx).Do)
	if err != nil {
		return place, fmt.Errorf("look up the region %s in the project %s: %w", place.Region, p.ID, err)
	}
	var known []string
	for _, zone := range region.Zones {
		known = append(known, path.Base(zone))
	}
	slices.Sort(known)
	for _, zone := range place.Zones {
		if !slices.Contains(known, zone) {
			return place, fmt.Errorf("%s is not a zone of %s, which has %s", zone, place.Region, strings.Join(known, ", "))
		}
	}
	if len(place.Zones) == 0 {
		place.Zones = known[:min(3, len(known))]
	}
	err = p.locateNetwork(ctx, &place)
	return place, err
}

func (p *Project) locateNetwork(ctx context.Context, place *Place) error {
	name, shared := p.Ref.Options["network"], p.networkProject() != p.ID
	if name == "" && (shared || p.Ref.Options["subnetwork"] != "") {
		return errors.New("the options network-project and subnetwork need the option network")
	}
	if name != "" {
		network, err := Read(ctx, p, Compute(p).Networks.Get(p.networkProject(), name).Context(ctx).Do)
		if err == nil {
			return p.chooseSubnetwork(network, place)
		}
		if shared || !IsNotFound(err) {
			return fmt.Errorf("look up the network %s in the project %s: %w", name, p.networkProject(), err)
		}
		// Jobs name a network for the old scripts to create. One of our own cannot clash with another run's.
		place.note = "there is no network " + name + ", so the cluster gets one of its own"
	}
	place.own = true
	place.Network = "projects/" + p.ID + "/global/networks/" + p.Prefix()
	place.Subnetwork = "projects/" + p.ID + "/regions/" + place.Region + "/subnetworks/" + p.Prefix()
	return nil
}

func (p *Project) chooseSubnetwork(network *compute.Network, place *Place) error {
	wanted := p.Ref.Options["subnetwork"]
	for _, link := range slices.Sorted(slices.Values(network.Subnetworks)) {
		if strings.Contains(link, "/regions/"+place.Region+"/") && (wanted == "" || path.Base(link) == wanted) {
			place.Network, place.Subnetwork = relative(network.SelfLink), relative(link)
			return nil
		}
	}
	return fmt.Errorf("the network %s has no %s in %s", network.Name, strings.TrimSpace("subnetwork "+wanted), place.Region)
}

// relative cuts a link down to the part that starts with projects/.
func relative(link string) string { return link[max(0, strings.Index(link, "projects/")):] }

// CreateNetwork makes the network, if it is ours to make, and the firewall rules.
// They let the nodes reach one another, and anybody reach NodePorts and publicTCP.
func (p *Project) CreateNetwork(ctx context.Context, place Place, publicTCP ...string) error {
	description := cloud.MarkOf(p.Ref).Description()
	var tasks []func(context.Context) error
	if place.own {
		p.Log.Info("creating the network")
		network := &compute.Network{Name: p.Prefix(), Description: description, ForceSendFields: []string{"AutoCreateSubnetworks"}}
		if err := Create(ctx, p, "network", Compute(p).Networks.Insert(p.ID, network).Context(ctx).Do); err != nil {
			return err
		}
		subnetwork := &compute.Subnetwork{Name: p.Prefix(), Description: description, Network: place.Network, IpCidrRange: nodeRange}
		tasks = append(tasks, func(ctx context.Context) error {
			return Create(ctx, p, "subnetwork", Compute(p).Subnetworks.Insert(p.ID, place.Region, subnetwork).Context(ctx).Do)
		})
	}
	rules := []*compute.Firewall{
		{Name: "internal", SourceTags: []string{p.Prefix()}, Allowed: []*compute.FirewallAllowed{{IPProtocol: "all"}}},
		{Name: "public", SourceRanges: []string{"0.0.0.0/0"}, Allowed: []*compute.FirewallAllowed{
			{IPProtocol: "tcp", Ports: append([]string{nodePorts}, publicTCP...)}, {IPProtocol: "udp", Ports: []string{nodePorts}},
		}},
	}
	if from := p.Ref.Options.List("ssh-from"); len(from) > 0 {
		rules = append(rules, &compute.Firewall{Name: "ssh", SourceRanges: from, Allowed: []*compute.FirewallAllowed{{IPProtocol: "tcp", Ports: []string{"22"}}}})
	}
	for _, rule := range rules {
		rule.Name, rule.Description, rule.Network, rule.TargetTags = p.Prefix()+"-"+rule.Name, description, place.Network, []string{p.Prefix()}
		tasks = append(tasks, func(ctx context.Context) error {
			return Create(ctx, p, "firewall rule "+rule.Name, Compute(p).Firewalls.Insert(p.networkProject(), rule).Context(ctx).Do)
		})
	}
	return cloud.Together(ctx, tasks...)
}

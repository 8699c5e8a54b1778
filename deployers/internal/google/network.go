package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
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

	own    bool // the network is ours to create
	quotas []*compute.Quota
	note   string // what the user should know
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
	region, err := Get(ctx, p, p.Compute.Regions.Get(p.ID, place.Region))
	if err != nil {
		return place, fmt.Errorf("look up the region %s in the project %s: %w", place.Region, p.ID, err)
	}
	place.quotas = region.Quotas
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
		network, err := Get(ctx, p, p.Compute.Networks.Get(p.networkProject(), name))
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

// CreateNetwork makes the network, if it is ours to make, and the firewall rules.
// withAPI says that the API servers run on the cluster's own machines.
func (p *Project) CreateNetwork(ctx context.Context, place Place, withAPI bool) error {
	description := cloud.MarkOf(p.Ref).Description()
	var tasks []func(context.Context) error
	if place.own {
		p.Log.Info("creating the network")
		// With the field left out, this would ask for a legacy network.
		network := &compute.Network{Name: p.Prefix(), Description: description, ForceSendFields: []string{"AutoCreateSubnetworks"}}
		if err := Create(ctx, p, "network", p.Compute.Networks.Insert(p.ID, network)); err != nil {
			return err
		}
		nodes := &compute.Subnetwork{Name: p.Prefix(), Description: description, Network: place.Network, IpCidrRange: nodeRange}
		tasks = append(tasks, func(ctx context.Context) error {
			return Create(ctx, p, "subnetwork", p.Compute.Subnetworks.Insert(p.ID, place.Region, nodes))
		})
	}
	for _, rule := range p.firewallRules(withAPI) {
		rule.Name, rule.Description = p.Prefix()+"-"+rule.Name, description
		rule.Network, rule.TargetTags = place.Network, []string{p.Prefix()}
		tasks = append(tasks, func(ctx context.Context) error {
			return Create(ctx, p, "firewall rule "+rule.Name, p.Compute.Firewalls.Insert(p.networkProject(), rule))
		})
	}
	return cloud.Together(ctx, tasks...)
}

// firewallRules let the nodes reach one another, and open what the options ask for.
func (p *Project) firewallRules(withAPI bool) []*compute.Firewall {
	rules := []*compute.Firewall{
		{Name: "internal", SourceTags: []string{p.Prefix()}, Allowed: []*compute.FirewallAllowed{{IPProtocol: "all"}}},
	}
	open := func(name string, from []string, ports string, protocols ...string) {
		if len(from) == 0 { // a rule without ranges would admit everybody
			return
		}
		rule := &compute.Firewall{Name: name, SourceRanges: from}
		for _, protocol := range protocols {
			rule.Allowed = append(rule.Allowed, &compute.FirewallAllowed{IPProtocol: protocol, Ports: []string{ports}})
		}
		rules = append(rules, rule)
	}
	options := p.Ref.Options
	open("nodeports", cloud.Ranges(options, cloud.OptionNodePortsFrom), nodePorts, "tcp", "udp")
	open("ssh", cloud.Ranges(options, cloud.OptionSSHFrom), "22", "tcp")
	if withAPI {
		open("api", cloud.APIRanges(options), strconv.Itoa(kubeadm.APIPort), "tcp")
	}
	return rules
}

// AllowAPI makes ranges the only ones that may reach the API servers on the cluster's machines.
func (p *Project) AllowAPI(ctx context.Context, ranges []string) error {
	return Change(ctx, p, p.Compute.Firewalls.Patch(p.networkProject(), p.Prefix()+"-api", &compute.Firewall{SourceRanges: ranges}))
}

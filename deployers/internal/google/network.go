package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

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
	quotas []quota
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
	region, err := Get[struct {
		Zones  []string
		Quotas []quota
	}](ctx, p, p.Path("regions", place.Region))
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
		network, err := Get[existingNetwork](ctx, p, "projects/"+p.networkProject()+"/global/networks/"+name)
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

type existingNetwork struct {
	Name, SelfLink string
	Subnetworks    []string
}

func (p *Project) chooseSubnetwork(network existingNetwork, place *Place) error {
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

type (
	network struct {
		Name                  string `json:"name"`
		Description           string `json:"description"`
		AutoCreateSubnetworks bool   `json:"autoCreateSubnetworks"` // left out, it would ask for a legacy network
	}
	subnetwork struct {
		Name        string `json:"name"`
		Description string `json:"description"`
		Network     string `json:"network"`
		Range       string `json:"ipCidrRange"`
	}
	firewall struct {
		Name         string    `json:"name,omitempty"`
		Description  string    `json:"description,omitempty"`
		Network      string    `json:"network,omitempty"`
		SourceTags   []string  `json:"sourceTags,omitempty"`
		SourceRanges []string  `json:"sourceRanges,omitempty"`
		TargetTags   []string  `json:"targetTags,omitempty"`
		Allowed      []allowed `json:"allowed,omitempty"`
	}
	allowed struct {
		Protocol string   `json:"IPProtocol"`
		Ports    []string `json:"ports,omitempty"`
	}
)

// CreateNetwork makes the network, if it is ours to make, and the firewall rules.
// withAPI says that the API servers run on the cluster's own machines.
func (p *Project) CreateNetwork(ctx context.Context, place Place, withAPI bool) error {
	description := cloud.MarkOf(p.Ref).Description()
	var tasks []func(context.Context) error
	if place.own {
		p.Log.Info("creating the network")
		if err := p.Create(ctx, "network", p.Path("global", "networks"), network{Name: p.Prefix(), Description: description}); err != nil {
			return err
		}
		nodes := subnetwork{Name: p.Prefix(), Description: description, Network: place.Network, Range: nodeRange}
		tasks = append(tasks, func(ctx context.Context) error {
			return p.Create(ctx, "subnetwork", p.Path("regions", place.Region, "subnetworks"), nodes)
		})
	}
	for _, rule := range p.firewallRules(withAPI) {
		rule.Name, rule.Description, rule.Network, rule.TargetTags = p.Prefix()+"-"+rule.Name, description, place.Network, []string{p.Prefix()}
		tasks = append(tasks, func(ctx context.Context) error {
			return p.Create(ctx, "firewall rule "+rule.Name, p.firewalls(), rule)
		})
	}
	return cloud.Together(ctx, tasks...)
}

// firewallRules let the nodes reach one another, and open what the options ask for.
func (p *Project) firewallRules(withAPI bool) []firewall {
	rules := []firewall{{Name: "internal", SourceTags: []string{p.Prefix()}, Allowed: []allowed{{Protocol: "all"}}}}
	open := func(name string, from []string, ports ...allowed) {
		if len(from) > 0 { // a rule without ranges would admit everybody
			rules = append(rules, firewall{Name: name, SourceRanges: from, Allowed: ports})
		}
	}
	options := p.Ref.Options
	open("nodeports", cloud.Ranges(options, cloud.OptionNodePortsFrom), allowed{"tcp", []string{nodePorts}}, allowed{"udp", []string{nodePorts}})
	open("ssh", cloud.Ranges(options, cloud.OptionSSHFrom), allowed{"tcp", []string{"22"}})
	if withAPI {
		open("api", cloud.APIRanges(options), allowed{"tcp", []string{strconv.Itoa(kubeadm.APIPort)}})
	}
	return rules
}

// AllowAPI makes ranges the only ones that may reach the API servers on the cluster's machines.
func (p *Project) AllowAPI(ctx context.Context, ranges []string) error {
	return p.Change(ctx, Request{Method: http.MethodPatch, Path: p.firewalls() + "/" + p.Prefix() + "-api", Body: firewall{SourceRanges: ranges}})
}

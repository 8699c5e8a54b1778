package google

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// The stages of a teardown: each kind goes before those that it can refer to.
const (
	stageFrontend = cloud.MachineStage + 1 + iota
	stageBackend
	stageTargets
	stageFirewall
	stageSubnetwork
	stageNetwork
)

// kind is a collection of Compute Engine.
type kind struct {
	name, collection string
	stage            int
}

// kinds lists all that we, or a cluster's controllers, create.
func (p *Project) kinds() []kind {
	everywhere := p.Path("aggregated") + "/"
	return []kind{
		{"instance", everywhere + "instances", cloud.MachineStage},
		{"disk", everywhere + "disks", stageFrontend},
		{"forwarding-rule", everywhere + "forwardingRules", stageFrontend},
		{"address", everywhere + "addresses", stageBackend},
		{"target-pool", everywhere + "targetPools", stageBackend},
		{"backend-service", everywhere + "backendServices", stageBackend},
		{"instance-group", everywhere + "instanceGroups", stageTargets},
		{"endpoint-group", everywhere + "networkEndpointGroups", stageTargets},
		{"health-check", everywhere + "healthChecks", stageTargets},
		{"http-health-check", p.Path("global", "httpHealthChecks"), stageTargets},
		{"firewall", p.firewalls(), stageFirewall},
		{"subnetwork", everywhere + "subnetworks", stageSubnetwork},
		{"network", p.Path("global", "networks"), stageNetwork},
	}
}

// listed is what we read of a resource of any kind.
type listed struct {
	Name, SelfLink, Description, Network, BackendService string
	Labels                                               cloud.Mark
	TargetTags, Instances                                []string
}

// scopeOf returns the zone or region in a link, or "global".
func scopeOf(link string) string { return path.Base(path.Dir(path.Dir(link))) }

// item is a resource, and what may show whose it is when it has no mark.
type item struct {
	cloud.Resource
	name    string
	network string
	// targets are a firewall's tags, or a pool's instances.
	targets []string
	// backend is the backend service that a forwarding rule leads to.
	backend string
	// cluster is the GKE cluster that a disk was made for.
	cluster string
}

func (p *Project) describe(k kind, r listed) item {
	mark := r.Labels
	if mark[cloud.KeyID] == "" {
		mark = cloud.ParseDescription(r.Description)
	}
	return item{
		name: r.Name, network: r.Network, targets: append(r.TargetTags, r.Instances...),
		backend: path.Base(r.BackendService), cluster: r.Labels["goog-k8s-cluster-name"],
		Resource: cloud.Resource{
			Kind: k.name, Name: scopeOf(r.SelfLink) + "/" + r.Name, Mark: mark, Stage: k.stage, Evidence: k.stage == stageFirewall,
			Delete: func(ctx context.Context) error { return p.Delete(ctx, relative(r.SelfLink)) },
		},
	}
}

func (p *Project) inventory(ctx context.Context) ([]item, error) {
	kinds := p.kinds()
	items, tasks := make([][]item, len(kinds)), make([]func(context.Context) error, len(kinds))
	for i, k := range kinds {
		tasks[i] = func(ctx context.Context) error {
			found, err := list[listed](ctx, p, k.collection, nil)
			for _, r := range found {
				items[i] = append(items[i], p.describe(k, r))
			}
			return err
		}
	}
	if err := cloud.Together(ctx, tasks...); err != nil {
		return nil, fmt.Errorf("list the project %s: %w", p.ID, err)
	}
	return slices.Concat(items...), nil
}

// Resources lists all that exists in the project, ours or not.
func (p *Project) Resources(ctx context.Context) ([]cloud.Resource, error) {
	items, err := p.inventory(ctx)
	return resources(items), err
}

func resources(items []item) []cloud.Resource {
	all := make([]cloud.Resource, len(items))
	for i := range items {
		all[i] = items[i].Resource
	}
	return all
}

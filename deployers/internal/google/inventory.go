package google

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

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

func describe(k kind, r listed) item {
	at, mark := parseLink(r.url), r.labels
	if mark[cloud.KeyID] == "" {
		mark = cloud.ParseDescription(r.description)
	}
	return item{
		name: at.name, network: r.network, targets: r.targets, backend: path.Base(r.backend), cluster: r.labels["goog-k8s-cluster-name"],
		Resource: cloud.Resource{
			Kind: k.name, Name: at.scope + "/" + at.name, Mark: mark, Stage: k.stage, Evidence: k.stage == stageFirewall,
			Delete: func(ctx context.Context) error {
				if remove := k.deleters[at.level]; remove != nil {
					return remove(ctx, at)
				}
				return fmt.Errorf("no call is known that deletes %s", r.url)
			},
		},
	}
}

func (p *Project) inventory(ctx context.Context) ([]item, error) {
	kinds := p.kinds()
	items, tasks := make([][]item, len(kinds)), make([]func(context.Context) error, len(kinds))
	for i, k := range kinds {
		tasks[i] = func(ctx context.Context) error {
			found, err := k.list(ctx)
			slices.SortFunc(found, func(a, b listed) int { return strings.Compare(a.url, b.url) })
			for _, r := range found {
				items[i] = append(items[i], describe(k, r))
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

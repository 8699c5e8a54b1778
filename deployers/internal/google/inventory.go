package google

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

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

type lister func(context.Context) ([]item, error)

// listing reads every page of a call, from the first again if one fails.
func listing[Page any](p *Project, pages func(context.Context, func(Page) error) error, items func(Page) []item) lister {
	return func(ctx context.Context) (all []item, err error) {
		err = p.Pace.Retry(ctx, Passing, func(ctx context.Context) error {
			all = nil
			return pages(ctx, func(page Page) error {
				all = append(all, items(page)...)
				return nil
			})
		})
		return all, err
	}
}

// scoped flattens one page of an aggregated list, whose keys are such as zones/NAME or global.
func scoped[Scope, T any](scopes map[string]Scope, of func(Scope) []T, describe func(where string, resource T) item) []item {
	var items []item
	for _, key := range slices.Sorted(maps.Keys(scopes)) {
		for _, resource := range of(scopes[key]) {
			items = append(items, describe(path.Base(key), resource))
		}
	}
	return items
}

func each[T any](resources []T, describe func(T) item) []item {
	var items []item
	for _, resource := range resources {
		items = append(items, describe(resource))
	}
	return items
}

func describe(p *Project, kind, where, name string, stage int, mark cloud.Mark, deletion func(context.Context) Mutation) item {
	return item{name: name, Resource: cloud.Resource{
		Kind: kind, Name: where + "/" + name, Mark: mark, Stage: stage,
		Delete: func(ctx context.Context) error { return Delete(ctx, p, deletion(ctx)) },
	}}
}

func (i item) in(network string, targets ...string) item {
	i.network, i.targets = network, targets
	return i
}

// inventory lists every kind that we, or a cluster's controllers, create.
func (p *Project) inventory(ctx context.Context) ([]item, error) {
	listings := slices.Concat(p.machineListings(), p.balancerListings(), p.networkListings())
	var all []item
	var mu sync.Mutex
	tasks := make([]func(context.Context) error, len(listings))
	for i, list := range listings {
		tasks[i] = func(ctx context.Context) error {
			items, err := list(ctx)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, items...)
			return err
		}
	}
	if err := cloud.Together(ctx, tasks...); err != nil {
		return nil, fmt.Errorf("list the project %s: %w", p.ID, err)
	}
	return all, nil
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

package google

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Down removes all that belongs to the cluster. While managers lists anything,
// such as a GKE cluster that would replace a deleted node, only that is deleted.
func (p *Project) Down(ctx context.Context, managers func(context.Context) ([]cloud.Resource, error)) error {
	owner := ownership{Project: p, names: map[string]bool{}}
	return cloud.Teardown(ctx, p.Log, p.Pace, func(ctx context.Context) ([]cloud.Resource, error) {
		// Operations come first: one that ends between the two listings shows in the second.
		pending, err := p.pendingOperations(ctx)
		if err != nil {
			return nil, err
		}
		items, err := p.inventory(ctx)
		if err != nil {
			return nil, err
		}
		owner.learn(items)
		if managers != nil {
			if first, err := managers(ctx); err != nil || len(first) > 0 {
				return first, err
			}
		}
		if len(pending) > 0 {
			return resources(pending), nil
		}
		return resources(slices.DeleteFunc(items, func(i item) bool { return !owner.owns(i) })), nil
	})
}

// pendingOperations finds what an Up that was cut off has asked for, and that does not exist yet.
func (p *Project) pendingOperations(ctx context.Context) ([]item, error) {
	var all []item
	for _, project := range slices.Compact([]string{p.ID, p.networkProject()}) {
		call := Compute(p).GlobalOperations.AggregatedList(project).Filter("status ne DONE")
		items, err := listing(p, call.Pages, func(page *compute.OperationAggregatedList) []item {
			return scoped(page.Items, func(s compute.OperationsScopedList) []*compute.Operation { return s.Operations }, func(_ string, r *compute.Operation) item {
				name := path.Base(r.TargetLink)
				return item{name: name, Resource: cloud.Resource{Kind: "unfinished " + r.OperationType, Name: name, Delete: func(ctx context.Context) error {
					err := p.await(ctx, r)
					if _, over := errors.AsType[*operationError](err); over || IsNotFound(err) {
						return nil
					}
					return err
				}}}
			})
		})(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(items, func(i item) bool { return !p.isOurName(i.name) })...)
	}
	return all, nil
}

// isOurName recognises what we named, and the nodes and tags that GKE named after our cluster.
func (p *Project) isOurName(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(name, "gke-")+"-", p.Prefix()+"-")
}

// ownership decides what is the cluster's. Its controllers put no label on a
// Service's balancer, but they name all its parts alike, and two of those parts,
// the firewall rule and the pool, point at our nodes.
type ownership struct {
	*Project
	names map[string]bool
}

func (o ownership) learn(items []item) {
	service, cluster := regexp.MustCompile(`\ba[0-9a-f]{31}\b`), regexp.MustCompile(`^k8s-([0-9a-f]{16})-node`)
	for _, i := range items {
		if !o.servesOurNodes(i) {
			continue
		}
		if name := service.FindString(i.name); name != "" {
			o.names[name] = true
		}
		if match := cluster.FindStringSubmatch(i.name); match != nil {
			o.names[match[0]], o.names["k8s-ig--"+match[1]] = true, true
		}
		if strings.HasPrefix(i.name, "k8s") || service.MatchString(i.name) {
			o.names[i.name] = true
		}
	}
}

func (o ownership) servesOurNodes(i item) bool {
	return len(i.targets) > 0 && !slices.ContainsFunc(i.targets, func(target string) bool { return !o.isOurName(path.Base(target)) })
}

func (o ownership) owns(i item) bool {
	return i.Mark.Owns(o.Ref) || o.names[i.name] || i.cluster == o.Prefix() ||
		relative(i.network) == "projects/"+o.ID+"/global/networks/"+o.Prefix()
}

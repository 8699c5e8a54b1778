package google

import (
	"context"
	"errors"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Down removes all that belongs to the cluster. While managers lists anything,
// such as a GKE cluster that would replace a deleted node, only that is deleted.
// client is nil, or is known to lead to this very cluster, whose Services, Ingresses and Gateways go first.
func (p *Project) Down(ctx context.Context, client kubernetes.Interface, managers func(context.Context) ([]cloud.Resource, error)) error {
	owner := ownership{Project: p, notes: p.recall()}
	if client != nil {
		if err := owner.release(ctx, client); err != nil {
			return err
		}
	}
	err := cloud.Teardown(ctx, p.Log, p.Backoff, func(ctx context.Context) ([]cloud.Resource, error) {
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
	if err != nil {
		return err
	}
	return owner.doubt()
}

// pendingOperations finds what an Up that was cut off has asked for, and that does not exist yet.
func (p *Project) pendingOperations(ctx context.Context) (items []item, err error) {
	for _, project := range slices.Compact([]string{p.ID, p.networkProject()}) {
		unfinished := p.Compute.GlobalOperations.AggregatedList(project).Filter("status ne DONE")
		operations, err := list(ctx, p, unfinished.Pages, func(page *compute.OperationAggregatedList) ([]*compute.Operation, []string) {
			return flatten(page.Items, func(s compute.OperationsScopedList) []*compute.Operation { return s.Operations }), page.Unreachables
		})
		if err != nil {
			return nil, err
		}
		for _, op := range operations {
			name := path.Base(op.TargetLink)
			if !p.isOurName(name) {
				continue
			}
			finish := func(ctx context.Context) error {
				err := p.await(ctx, op)
				if _, over := errors.AsType[*operationError](err); over || IsNotFound(err) {
					return nil
				}
				return err
			}
			items = append(items, item{Resource: cloud.Resource{Kind: "unfinished " + op.OperationType, Name: name, Delete: finish}})
		}
	}
	return items, nil
}

package aws

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// The stages of a teardown.
const (
	stageBalancer = cloud.MachineStage + 1 + iota
	stageLoose    // what instances and balancers have let go of
	stageParts
	stageLast // the VPC and the role, by which a later Down or sweep knows the rest
)

// item is a resource, and the VPC that it is in.
type item struct {
	cloud.Resource
	id, vpc string
}

type (
	lister  func(context.Context, ...types.Filter) ([]item, error)
	listing func(context.Context) ([]item, error)
)

// describe makes an item that is deleted by the calls, in order.
func describe(kind string, id, vpc *string, mark cloud.Mark, stage int, calls ...func(context.Context) error) item {
	name := sdk.ToString(id)
	if mark["Name"] != "" {
		name += " (" + mark["Name"] + ")"
	}
	return item{id: sdk.ToString(id), vpc: sdk.ToString(vpc), Resource: cloud.Resource{
		Kind: kind, Name: name, Mark: mark, Stage: stage, Evidence: stage == stageLast,
		Delete: func(ctx context.Context) error {
			for _, call := range calls {
				if err := call(ctx); err != nil {
					return err
				}
			}
			return nil
		},
	}}
}

// everything lists the region.
func (a *account) everything(ctx context.Context) ([]cloud.Resource, error) {
	return a.gather(ctx, func(item) bool { return true },
		filtered(nil, a.vpcs, a.instances, a.volumes, a.gateways, a.subnets, a.groups, a.interfaces))
}

// owned lists what carries the cluster's mark, and what its controllers put in its VPC.
func (a *account) owned(ctx context.Context) ([]cloud.Resource, error) {
	vpcs, err := a.vpcs(ctx, a.marked())
	if err != nil {
		return nil, fmt.Errorf("list the VPCs of %s: %w", a.region, err)
	}
	var ids []string
	for _, vpc := range vpcs {
		if vpc.Mark.Owns(a.ref) {
			ids = append(ids, vpc.id)
		}
	}
	lists := append(filtered([]types.Filter{a.marked()}, a.instances, a.volumes, a.gateways),
		func(context.Context) ([]item, error) { return vpcs, nil })
	if len(ids) > 0 {
		lists = append(lists, filtered([]types.Filter{filter("vpc-id", ids...)}, a.subnets, a.groups, a.interfaces)...)
	}
	return a.gather(ctx, func(i item) bool { return i.Mark.Owns(a.ref) || i.id == a.prefix() || slices.Contains(ids, i.vpc) }, lists)
}

func filtered(filters []types.Filter, listers ...lister) (lists []listing) {
	for _, kind := range listers {
		lists = append(lists, func(ctx context.Context) ([]item, error) { return kind(ctx, filters...) })
	}
	return lists
}

// gather runs EC2's listings beside those of the other services, which take no filters.
func (a *account) gather(ctx context.Context, keep func(item) bool, lists []listing) ([]cloud.Resource, error) {
	lists = append(lists, a.classicBalancers, a.balancers, a.targetGroups, a.profiles, a.roles)
	var listings []func(context.Context) ([]cloud.Resource, error)
	for _, kind := range lists {
		listings = append(listings, func(ctx context.Context) (kept []cloud.Resource, err error) {
			items, err := kind(ctx)
			for _, i := range items {
				if keep(i) {
					kept = append(kept, i.Resource)
				}
			}
			return kept, err
		})
	}
	resources, err := cloud.Gather(ctx, listings...)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", a.region, err)
	}
	return resources, nil
}

package aws

import (
	"context"
	"slices"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

func (a *account) instances(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := a.living(ctx, filters...)
	for _, r := range found {
		items = append(items, describe("instance", r.ID, "", markOf(r.Tags), cloud.MachineStage, func(ctx context.Context) error { return a.terminate(ctx, r.ID) }))
	}
	return items, err
}

func (a *account) volumes(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeVolumes{Filter: filters})
	for _, r := range slices.DeleteFunc(found, isGoing) {
		items = append(items, describe("volume", r.ID, "", markOf(r.Tags), stageBalancer, a.deletion(api.DeleteVolume{VolumeId: r.ID})))
	}
	return items, err
}

func isGoing(volume api.Volume) bool { return volume.State == "deleting" || volume.State == "deleted" }

// interfaces lists the loose ones. The others go with whatever they are attached to.
func (a *account) interfaces(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeNetworkInterfaces{Filter: filters})
	for _, r := range found {
		if r.Status == "available" && !r.RequesterManaged {
			items = append(items, describe("network-interface", r.ID, r.VPC, markOf(r.Tags), stageLoose, a.deletion(api.DeleteNetworkInterface{NetworkInterfaceId: r.ID})))
		}
	}
	return items, err
}

func (a *account) groups(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeSecurityGroups{Filter: filters})
	for _, r := range found {
		if r.Name == "default" { // it goes with its VPC
			continue
		}
		// Two groups can hold each other, so the rules that name a group go first.
		var calls []api.Request[api.None]
		for _, rule := range r.Rules {
			for _, other := range rule.Groups {
				calls = append(calls, api.RevokeSecurityGroupIngress{GroupId: r.ID, IpPermissions: []api.Rule{{
					Protocol: rule.Protocol, FromPort: rule.FromPort, ToPort: rule.ToPort, Groups: []api.RuleGroup{other},
				}}})
			}
		}
		items = append(items, describe("security-group", r.ID, r.VPC, markOf(r.Tags), stageParts, a.deletion(append(calls, api.DeleteSecurityGroup{GroupId: r.ID})...)))
	}
	return items, err
}

func (a *account) subnets(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeSubnets{Filter: filters})
	for _, r := range found {
		items = append(items, describe("subnet", r.ID, r.VPC, markOf(r.Tags), stageParts, a.deletion(api.DeleteSubnet{SubnetId: r.ID})))
	}
	return items, err
}

func (a *account) gateways(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeInternetGateways{Filter: filters})
	for _, r := range found {
		var calls []api.Request[api.None]
		for _, vpc := range r.VPCs {
			calls = append(calls, api.DetachInternetGateway{InternetGatewayId: r.ID, VpcId: vpc})
		}
		items = append(items, describe("internet-gateway", r.ID, "", markOf(r.Tags), stageParts, a.deletion(append(calls, api.DeleteInternetGateway{InternetGatewayId: r.ID})...)))
	}
	return items, err
}

func (a *account) vpcs(ctx context.Context, filters ...api.Filter) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeVpcs{Filter: filters})
	for _, r := range found {
		items = append(items, describe("vpc", r.ID, "", markOf(r.Tags), stageLast, a.deletion(api.DeleteVpc{VpcId: r.ID})))
	}
	return items, err
}

func (a *account) classicBalancers(ctx context.Context) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeLoadBalancers{})
	for _, r := range found {
		items = append(items, describe("classic-balancer", r.LoadBalancerName, r.VPCId, nil, stageBalancer, a.deletion(api.DeleteLoadBalancer{LoadBalancerName: r.LoadBalancerName})))
	}
	return items, err
}

func (a *account) balancers(ctx context.Context) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeLoadBalancersV2{})
	for _, r := range found {
		items = append(items, describe("balancer", r.LoadBalancerName, r.VpcId, nil, stageBalancer, a.deletion(api.DeleteLoadBalancerV2{LoadBalancerArn: r.LoadBalancerArn})))
	}
	return items, err
}

func (a *account) targetGroups(ctx context.Context) (items []item, err error) {
	found, err := list(ctx, a, api.DescribeTargetGroupsV2{})
	for _, r := range found {
		items = append(items, describe("target-group", r.TargetGroupName, r.VpcId, nil, stageLoose, a.deletion(api.DeleteTargetGroupV2{TargetGroupArn: r.TargetGroupArn})))
	}
	return items, err
}

func (a *account) profiles(ctx context.Context) (items []item, err error) {
	found, err := list(ctx, a, api.ListInstanceProfiles{PathPrefix: a.iamPath()})
	for _, r := range found {
		name := r.InstanceProfileName
		var calls []api.Request[api.None]
		for _, role := range r.Roles {
			calls = append(calls, api.RemoveRoleFromInstanceProfile{InstanceProfileName: name, RoleName: role.RoleName})
		}
		items = append(items, describe("instance-profile", name, "", nil, stageParts, a.deletion(append(calls, api.DeleteInstanceProfile{InstanceProfileName: name})...)))
	}
	return items, err
}

func (a *account) roles(ctx context.Context) (items []item, err error) {
	found, err := list(ctx, a, api.ListRoles{PathPrefix: a.iamPath()})
	for _, r := range found {
		items = append(items, describe("role", r.RoleName, "", cloud.ParseDescription(r.Description), stageLast,
			a.deletion(api.DeleteRolePolicy{RoleName: r.RoleName, PolicyName: r.RoleName}, api.DeleteRole{RoleName: r.RoleName})))
	}
	return items, err
}

// deletion returns a function that makes the calls in order.
func (a *account) deletion(calls ...api.Request[api.None]) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, call := range calls {
			if err := remove(ctx, a, call); err != nil {
				return err
			}
		}
		return nil
	}
}

package aws

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

func (a *account) instances(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	found, err := a.living(ctx, filters...)
	for _, r := range found {
		items = append(items, describe("instance", r.InstanceId, nil, markOf(r.Tags), cloud.MachineStage,
			func(ctx context.Context) error { return a.terminate(ctx, sdk.ToString(r.InstanceId)) }))
	}
	return items, err
}

func (a *account) volumes(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	found, err := a.describeVolumes(ctx, &ec2.DescribeVolumesInput{Filters: filters})
	for _, r := range slices.DeleteFunc(found, isGoing) {
		items = append(items, describe("volume", r.VolumeId, nil, markOf(r.Tags), stageBalancer,
			removal(a, a.ec2.DeleteVolume, &ec2.DeleteVolumeInput{VolumeId: r.VolumeId})))
	}
	return items, err
}

// interfaces lists the loose ones. The others go with whatever they are attached to.
func (a *account) interfaces(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	pages := ec2.NewDescribeNetworkInterfacesPaginator(a.ec2, &ec2.DescribeNetworkInterfacesInput{Filters: filters})
	found, err := list(ctx, a, pages, func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
		return page.NetworkInterfaces
	})
	for _, r := range found {
		if r.Status == types.NetworkInterfaceStatusAvailable && !sdk.ToBool(r.RequesterManaged) {
			items = append(items, describe("network-interface", r.NetworkInterfaceId, r.VpcId, markOf(r.TagSet), stageLoose,
				removal(a, a.ec2.DeleteNetworkInterface, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: r.NetworkInterfaceId})))
		}
	}
	return items, err
}

func (a *account) describeGroups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	pages := ec2.NewDescribeSecurityGroupsPaginator(a.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters})
	return list(ctx, a, pages, func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

func (a *account) groups(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	found, err := a.describeGroups(ctx, filters...)
	for _, r := range found {
		if sdk.ToString(r.GroupName) == "default" { // it goes with its VPC
			continue
		}
		// Two groups can hold each other, so the rules that name a group go first.
		var calls []func(context.Context) error
		for _, rule := range r.IpPermissions {
			for _, other := range rule.UserIdGroupPairs {
				calls = append(calls, a.revocation(r.GroupId, types.IpPermission{
					IpProtocol: rule.IpProtocol, FromPort: rule.FromPort, ToPort: rule.ToPort,
					UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: other.GroupId}},
				}))
			}
		}
		calls = append(calls, removal(a, a.ec2.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: r.GroupId}))
		items = append(items, describe("security-group", r.GroupId, r.VpcId, markOf(r.Tags), stageParts, calls...))
	}
	return items, err
}

func (a *account) subnets(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	pages := ec2.NewDescribeSubnetsPaginator(a.ec2, &ec2.DescribeSubnetsInput{Filters: filters})
	found, err := list(ctx, a, pages, func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	for _, r := range found {
		items = append(items, describe("subnet", r.SubnetId, r.VpcId, markOf(r.Tags), stageParts,
			removal(a, a.ec2.DeleteSubnet, &ec2.DeleteSubnetInput{SubnetId: r.SubnetId})))
	}
	return items, err
}

func (a *account) gateways(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	pages := ec2.NewDescribeInternetGatewaysPaginator(a.ec2, &ec2.DescribeInternetGatewaysInput{Filters: filters})
	found, err := list(ctx, a, pages,
		func(page *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return page.InternetGateways })
	for _, r := range found {
		id := r.InternetGatewayId
		var calls []func(context.Context) error
		for _, to := range r.Attachments {
			calls = append(calls,
				removal(a, a.ec2.DetachInternetGateway, &ec2.DetachInternetGatewayInput{InternetGatewayId: id, VpcId: to.VpcId}))
		}
		calls = append(calls, removal(a, a.ec2.DeleteInternetGateway, &ec2.DeleteInternetGatewayInput{InternetGatewayId: id}))
		items = append(items, describe("internet-gateway", id, nil, markOf(r.Tags), stageParts, calls...))
	}
	return items, err
}

func (a *account) vpcs(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	pages := ec2.NewDescribeVpcsPaginator(a.ec2, &ec2.DescribeVpcsInput{Filters: filters})
	found, err := list(ctx, a, pages, func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
	for _, r := range found {
		items = append(items, describe("vpc", r.VpcId, nil, markOf(r.Tags), stageLast,
			removal(a, a.ec2.DeleteVpc, &ec2.DeleteVpcInput{VpcId: r.VpcId})))
	}
	return items, err
}

func (a *account) classicBalancers(ctx context.Context) (items []item, err error) {
	pages := elb.NewDescribeLoadBalancersPaginator(a.elb, &elb.DescribeLoadBalancersInput{})
	found, err := list(ctx, a, pages, func(page *elb.DescribeLoadBalancersOutput) []elbtypes.LoadBalancerDescription {
		return page.LoadBalancerDescriptions
	})
	for _, r := range found {
		items = append(items, describe("classic-balancer", r.LoadBalancerName, r.VPCId, nil, stageBalancer,
			removal(a, a.elb.DeleteLoadBalancer, &elb.DeleteLoadBalancerInput{LoadBalancerName: r.LoadBalancerName})))
	}
	return items, err
}

func (a *account) balancers(ctx context.Context) (items []item, err error) {
	pages := elbv2.NewDescribeLoadBalancersPaginator(a.elbv2, &elbv2.DescribeLoadBalancersInput{})
	found, err := list(ctx, a, pages, func(page *elbv2.DescribeLoadBalancersOutput) []elbv2types.LoadBalancer { return page.LoadBalancers })
	for _, r := range found {
		items = append(items, describe("balancer", r.LoadBalancerName, r.VpcId, nil, stageBalancer,
			removal(a, a.elbv2.DeleteLoadBalancer, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: r.LoadBalancerArn})))
	}
	return items, err
}

func (a *account) targetGroups(ctx context.Context) (items []item, err error) {
	pages := elbv2.NewDescribeTargetGroupsPaginator(a.elbv2, &elbv2.DescribeTargetGroupsInput{})
	found, err := list(ctx, a, pages, func(page *elbv2.DescribeTargetGroupsOutput) []elbv2types.TargetGroup { return page.TargetGroups })
	for _, r := range found {
		items = append(items, describe("target-group", r.TargetGroupName, r.VpcId, nil, stageLoose,
			removal(a, a.elbv2.DeleteTargetGroup, &elbv2.DeleteTargetGroupInput{TargetGroupArn: r.TargetGroupArn})))
	}
	return items, err
}

func (a *account) profiles(ctx context.Context) (items []item, err error) {
	pages := iam.NewListInstanceProfilesPaginator(a.iam, &iam.ListInstanceProfilesInput{PathPrefix: new(a.iamPath())})
	found, err := list(ctx, a, pages,
		func(page *iam.ListInstanceProfilesOutput) []iamtypes.InstanceProfile { return page.InstanceProfiles })
	for _, r := range found {
		name := r.InstanceProfileName
		var calls []func(context.Context) error
		for _, role := range r.Roles {
			calls = append(calls, removal(a, a.iam.RemoveRoleFromInstanceProfile,
				&iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: role.RoleName}))
		}
		calls = append(calls, removal(a, a.iam.DeleteInstanceProfile, &iam.DeleteInstanceProfileInput{InstanceProfileName: name}))
		items = append(items, describe("instance-profile", name, nil, nil, stageParts, calls...))
	}
	return items, err
}

func (a *account) roles(ctx context.Context) (items []item, err error) {
	pages := iam.NewListRolesPaginator(a.iam, &iam.ListRolesInput{PathPrefix: new(a.iamPath())})
	found, err := list(ctx, a, pages, func(page *iam.ListRolesOutput) []iamtypes.Role { return page.Roles })
	for _, r := range found {
		items = append(items, describe("role", r.RoleName, nil, cloud.ParseDescription(sdk.ToString(r.Description)), stageLast,
			removal(a, a.iam.DeleteRolePolicy, &iam.DeleteRolePolicyInput{RoleName: r.RoleName, PolicyName: r.RoleName}),
			removal(a, a.iam.DeleteRole, &iam.DeleteRoleInput{RoleName: r.RoleName})))
	}
	return items, err
}

package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

func (a *account) instances(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	instances, err := a.living(ctx, filters...)
	for _, r := range instances {
		items = append(items, describe("instance", r.InstanceId, nil, markOf(r.Tags), cloud.MachineStage, func(ctx context.Context) error {
			return a.terminate(ctx, sdk.ToString(r.InstanceId))
		}))
	}
	return items, err
}

func (a *account) volumes(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	err = pages(ctx, a, ec2.NewDescribeVolumesPaginator(a.ec2, &ec2.DescribeVolumesInput{Filters: filters}), func(page *ec2.DescribeVolumesOutput) {
		for _, r := range page.Volumes {
			if isGoing(r) {
				continue
			}
			items = append(items, describe("volume", r.VolumeId, nil, markOf(r.Tags), stageBalancer, func(ctx context.Context) error {
				return remove(ctx, a, a.ec2.DeleteVolume, &ec2.DeleteVolumeInput{VolumeId: r.VolumeId})
			}))
		}
	})
	return items, err
}

func isGoing(volume types.Volume) bool {
	return volume.State == types.VolumeStateDeleting || volume.State == types.VolumeStateDeleted
}

// interfaces lists the loose ones. The others go with whatever they are attached to.
func (a *account) interfaces(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	err = pages(ctx, a, ec2.NewDescribeNetworkInterfacesPaginator(a.ec2, &ec2.DescribeNetworkInterfacesInput{Filters: filters}), func(page *ec2.DescribeNetworkInterfacesOutput) {
		for _, r := range page.NetworkInterfaces {
			if r.Status != types.NetworkInterfaceStatusAvailable || sdk.ToBool(r.RequesterManaged) {
				continue
			}
			items = append(items, describe("network-interface", r.NetworkInterfaceId, r.VpcId, markOf(r.TagSet), stageLoose, func(ctx context.Context) error {
				return remove(ctx, a, a.ec2.DeleteNetworkInterface, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: r.NetworkInterfaceId})
			}))
		}
	})
	return items, err
}

func (a *account) groups(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	err = pages(ctx, a, ec2.NewDescribeSecurityGroupsPaginator(a.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters}), func(page *ec2.DescribeSecurityGroupsOutput) {
		for _, r := range page.SecurityGroups {
			if sdk.ToString(r.GroupName) == "default" { // it goes with its VPC
				continue
			}
			items = append(items, describe("security-group", r.GroupId, r.VpcId, markOf(r.Tags), stageParts, func(ctx context.Context) error {
				return a.deleteGroup(ctx, r)
			}))
		}
	})
	return items, err
}

// deleteGroup first revokes the rules that name other groups, since two groups can hold each other.
func (a *account) deleteGroup(ctx context.Context, group types.SecurityGroup) error {
	for _, rule := range group.IpPermissions {
		for _, other := range rule.UserIdGroupPairs {
			err := remove(ctx, a, a.ec2.RevokeSecurityGroupIngress, &ec2.RevokeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: []types.IpPermission{{
				IpProtocol: rule.IpProtocol, FromPort: rule.FromPort, ToPort: rule.ToPort, UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: other.GroupId}},
			}}})
			if err != nil {
				return err
			}
		}
	}
	return remove(ctx, a, a.ec2.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: group.GroupId})
}

func (a *account) subnets(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	err = pages(ctx, a, ec2.NewDescribeSubnetsPaginator(a.ec2, &ec2.DescribeSubnetsInput{Filters: filters}), func(page *ec2.DescribeSubnetsOutput) {
		for _, r := range page.Subnets {
			items = append(items, describe("subnet", r.SubnetId, r.VpcId, markOf(r.Tags), stageParts, func(ctx context.Context) error {
				return remove(ctx, a, a.ec2.DeleteSubnet, &ec2.DeleteSubnetInput{SubnetId: r.SubnetId})
			}))
		}
	})
	return items, err
}

func (a *account) gateways(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	err = pages(ctx, a, ec2.NewDescribeInternetGatewaysPaginator(a.ec2, &ec2.DescribeInternetGatewaysInput{Filters: filters}), func(page *ec2.DescribeInternetGatewaysOutput) {
		for _, r := range page.InternetGateways {
			items = append(items, describe("internet-gateway", r.InternetGatewayId, nil, markOf(r.Tags), stageParts, func(ctx context.Context) error {
				for _, attachment := range r.Attachments {
					if err := remove(ctx, a, a.ec2.DetachInternetGateway, &ec2.DetachInternetGatewayInput{InternetGatewayId: r.InternetGatewayId, VpcId: attachment.VpcId}); err != nil {
						return err
					}
				}
				return remove(ctx, a, a.ec2.DeleteInternetGateway, &ec2.DeleteInternetGatewayInput{InternetGatewayId: r.InternetGatewayId})
			}))
		}
	})
	return items, err
}

func (a *account) vpcs(ctx context.Context, filters ...types.Filter) (items []item, err error) {
	err = pages(ctx, a, ec2.NewDescribeVpcsPaginator(a.ec2, &ec2.DescribeVpcsInput{Filters: filters}), func(page *ec2.DescribeVpcsOutput) {
		for _, r := range page.Vpcs {
			items = append(items, describe("vpc", r.VpcId, nil, markOf(r.Tags), stageLast, func(ctx context.Context) error {
				return remove(ctx, a, a.ec2.DeleteVpc, &ec2.DeleteVpcInput{VpcId: r.VpcId})
			}))
		}
	})
	return items, err
}

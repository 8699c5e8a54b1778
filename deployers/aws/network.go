package aws

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const (
	vpcRange = "10.40.0.0/16"
	anywhere = "0.0.0.0/0"
)

// createNetwork makes the VPC and all that is in it, fills in s, and returns the name of the API's balancer.
func (a *account) createNetwork(ctx context.Context, s *site) (string, error) {
	vpc, err := a.createOnce(ctx, func(ctx context.Context) (string, error) {
		made, err := a.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{
			CidrBlock: new(vpcRange), TagSpecifications: a.tags(types.ResourceTypeVpc, a.prefix(), a.clusterTag()),
		})
		if err != nil {
			return "", err
		}
		return sdk.ToString(made.Vpc.VpcId), nil
	}, a.named(a.vpcs, a.prefix()))
	if err != nil {
		return "", fmt.Errorf("create the VPC: %w", err)
	}

	var balancerGroup string
	tasks := []func(context.Context) error{
		func(ctx context.Context) error { return a.createGateway(ctx, vpc) },
		func(ctx context.Context) error {
			return apply(ctx, a, a.ec2.ModifyVpcAttribute, &ec2.ModifyVpcAttributeInput{VpcId: &vpc, EnableDnsHostnames: &types.AttributeBooleanValue{Value: new(true)}})
		},
		func(ctx context.Context) (err error) {
			s.Group, err = a.createGroup(ctx, vpc, a.prefix()+"-nodes", a.nodeRules(), a.clusterTag())
			return err
		},
		func(ctx context.Context) (err error) {
			balancerGroup, err = a.createGroup(ctx, vpc, a.prefix()+"-api", []types.IpPermission{allow("tcp", kubeadm.APIPort, kubeadm.APIPort, anywhere)})
			return err
		},
	}
	s.Subnets = make([]string, len(s.Zones))
	for i, zone := range s.Zones {
		tasks = append(tasks, func(ctx context.Context) (err error) {
			s.Subnets[i], err = a.createSubnet(ctx, vpc, zone, fmt.Sprintf("10.40.%d.0/20", 16*i))
			return err
		})
	}
	if err := cloud.Together(ctx, tasks...); err != nil {
		return "", err
	}
	return a.createBalancer(ctx, s.Subnets, balancerGroup)
}

// named narrows a listing to the cluster's resources that have a Name tag.
func (a *account) named(list lister, name string) listing {
	return func(ctx context.Context) ([]item, error) { return list(ctx, a.marked(), filter("tag:Name", name)) }
}

func (a *account) createSubnet(ctx context.Context, vpc, zone, addresses string) (string, error) {
	name := a.prefix() + "-" + zone
	id, err := a.createOnce(ctx, func(ctx context.Context) (string, error) {
		made, err := a.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{
			VpcId: &vpc, AvailabilityZone: &zone, CidrBlock: &addresses, TagSpecifications: a.tags(types.ResourceTypeSubnet, name, a.clusterTag()),
		})
		if err != nil {
			return "", err
		}
		return sdk.ToString(made.Subnet.SubnetId), nil
	}, a.named(a.subnets, name))
	if err != nil {
		return "", fmt.Errorf("create the subnet in %s: %w", zone, err)
	}
	return id, nil
}

// createGateway routes by the VPC's main table, which needs no associations and goes with the VPC.
func (a *account) createGateway(ctx context.Context, vpc string) error {
	gateway, err := a.createOnce(ctx, func(ctx context.Context) (string, error) {
		made, err := a.ec2.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: a.tags(types.ResourceTypeInternetGateway, a.prefix())})
		if err != nil {
			return "", err
		}
		return sdk.ToString(made.InternetGateway.InternetGatewayId), nil
	}, a.named(a.gateways, a.prefix()))
	if err == nil {
		err = apply(ctx, a, a.ec2.AttachInternetGateway, &ec2.AttachInternetGatewayInput{InternetGatewayId: &gateway, VpcId: &vpc}, "Resource.AlreadyAssociated")
	}
	var table *string
	if err == nil {
		errUnseen := errors.New("the VPC has no route table")
		err = a.pace.Retry(ctx, func(err error) bool { return errors.Is(err, errUnseen) || passing(err) }, func(ctx context.Context) error {
			found, err := a.ec2.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: []types.Filter{filter("vpc-id", vpc)}})
			if err != nil {
				return err
			}
			if len(found.RouteTables) == 0 {
				return errUnseen
			}
			table = found.RouteTables[0].RouteTableId
			return nil
		})
	}
	if err == nil {
		err = apply(ctx, a, a.ec2.CreateRoute, &ec2.CreateRouteInput{RouteTableId: table, DestinationCidrBlock: new(anywhere), GatewayId: &gateway}, "RouteAlreadyExists")
	}
	if err != nil {
		return fmt.Errorf("create the internet gateway: %w", err)
	}
	return nil
}

func (a *account) nodeRules() []types.IpPermission {
	rules := []types.IpPermission{
		{IpProtocol: new("-1"), IpRanges: []types.IpRange{{CidrIp: new(vpcRange)}}},
		allow("tcp", 30000, 32767, anywhere), allow("udp", 30000, 32767, anywhere),
	}
	if from := a.ref.Options.List("ssh-from"); len(from) > 0 {
		rules = append(rules, allow("tcp", 22, 22, from...))
	}
	return rules
}

func allow(protocol string, first, last int32, from ...string) types.IpPermission {
	rule := types.IpPermission{IpProtocol: &protocol, FromPort: &first, ToPort: &last}
	for _, addresses := range from {
		rule.IpRanges = append(rule.IpRanges, types.IpRange{CidrIp: &addresses})
	}
	return rule
}

func (a *account) createGroup(ctx context.Context, vpc, name string, rules []types.IpPermission, extraTags ...string) (string, error) {
	id, err := a.createOnce(ctx, func(ctx context.Context) (string, error) {
		made, err := a.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
			VpcId: &vpc, GroupName: &name, Description: new("made by kubetest"),
			TagSpecifications: a.tags(types.ResourceTypeSecurityGroup, name, extraTags...),
		})
		if err != nil {
			return "", err
		}
		return sdk.ToString(made.GroupId), nil
	}, a.named(a.groups, name))
	if err == nil {
		err = apply(ctx, a, a.ec2.AuthorizeSecurityGroupIngress, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &id, IpPermissions: rules}, "InvalidPermission.Duplicate")
	}
	if err != nil {
		return "", fmt.Errorf("create the security group %s: %w", name, err)
	}
	return id, nil
}

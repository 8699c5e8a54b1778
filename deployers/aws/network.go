package aws

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const vpcRange = "10.40.0.0/16"

// createNetwork makes the VPC and all that is in it, fills in s, and returns the name of the API's balancer.
func (a *account) createNetwork(ctx context.Context, s *site) (string, error) {
	vpc, err := createOnce(ctx, a, a.ec2.CreateVpc, a.newVPC(), idOfVPC, a.named(a.vpcs, a.prefix()))
	if err != nil {
		return "", fmt.Errorf("create the VPC: %w", err)
	}

	tasks := []func(context.Context) error{
		func(ctx context.Context) error { return a.createGateway(ctx, vpc) },
		func(ctx context.Context) error {
			return apply(ctx, a, a.ec2.ModifyVpcAttribute,
				&ec2.ModifyVpcAttributeInput{VpcId: &vpc, EnableDnsHostnames: &types.AttributeBooleanValue{Value: new(true)}})
		},
		func(ctx context.Context) (err error) {
			s.Group, err = a.createGroup(ctx, vpc, a.prefix()+"-nodes", a.nodeRules(), a.clusterTag())
			return err
		},
		func(ctx context.Context) (err error) {
			s.APIGroup, err = a.createGroup(ctx, vpc, a.prefix()+"-api", []types.IpPermission{apiRule(cloud.APIRanges(a.ref.Options)...)})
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
	return a.createBalancer(ctx, s.Subnets, s.APIGroup)
}

func (a *account) newVPC() *ec2.CreateVpcInput {
	return &ec2.CreateVpcInput{CidrBlock: new(vpcRange), TagSpecifications: a.tags(types.ResourceTypeVpc, a.prefix(), a.clusterTag())}
}

func idOfVPC(made *ec2.CreateVpcOutput) *string { return orZero(made.Vpc).VpcId }

// named narrows a listing to the cluster's resources that have a Name tag.
func (a *account) named(kind lister, name string) listing {
	return func(ctx context.Context) ([]item, error) { return kind(ctx, a.marked(), filter("tag:Name", name)) }
}

func (a *account) createSubnet(ctx context.Context, vpc, zone, addresses string) (string, error) {
	name := a.prefix() + "-" + zone
	id, err := createOnce(ctx, a, a.ec2.CreateSubnet, &ec2.CreateSubnetInput{
		VpcId: &vpc, AvailabilityZone: &zone, CidrBlock: &addresses,
		TagSpecifications: a.tags(types.ResourceTypeSubnet, name, a.clusterTag()),
	}, func(made *ec2.CreateSubnetOutput) *string { return orZero(made.Subnet).SubnetId }, a.named(a.subnets, name))
	if err != nil {
		return "", fmt.Errorf("create the subnet in %s: %w", zone, err)
	}
	return id, nil
}

// createGateway routes by the VPC's main table, which needs no associations and goes with the VPC.
func (a *account) createGateway(ctx context.Context, vpc string) error {
	gateway, err := createOnce(ctx, a, a.ec2.CreateInternetGateway,
		&ec2.CreateInternetGatewayInput{TagSpecifications: a.tags(types.ResourceTypeInternetGateway, a.prefix())},
		func(made *ec2.CreateInternetGatewayOutput) *string {
			return orZero(made.InternetGateway).InternetGatewayId
		},
		a.named(a.gateways, a.prefix()))
	if err == nil {
		err = apply(ctx, a, a.ec2.AttachInternetGateway,
			&ec2.AttachInternetGatewayInput{InternetGatewayId: &gateway, VpcId: &vpc}, "Resource.AlreadyAssociated")
	}
	var table *string
	if err == nil {
		table, err = a.mainRouteTable(ctx, vpc)
	}
	if err == nil {
		route := &ec2.CreateRouteInput{RouteTableId: table, DestinationCidrBlock: new(cloud.Anywhere), GatewayId: &gateway}
		err = apply(ctx, a, a.ec2.CreateRoute, route, "RouteAlreadyExists")
	}
	if err != nil {
		return fmt.Errorf("create the internet gateway: %w", err)
	}
	return nil
}

func (a *account) mainRouteTable(ctx context.Context, vpc string) (id *string, err error) {
	errUnseen := errors.New("the VPC has no route table")
	again := func(err error) bool { return errors.Is(err, errUnseen) || transient(err) }
	err = a.backoff.Retry(ctx, again, func(ctx context.Context) error {
		found, err := a.ec2.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: []types.Filter{filter("vpc-id", vpc)}})
		if err != nil {
			return err
		}
		if len(found.RouteTables) == 0 {
			return errUnseen
		}
		id = found.RouteTables[0].RouteTableId
		return nil
	})
	return id, err
}

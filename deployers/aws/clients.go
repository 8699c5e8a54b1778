package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// The types of this file hold the calls that we make, in place of their clients. Once
// a client can be reached from an interface value, the linker keeps its every
// method, and EC2's alone would grow the binary by a third.

type ec2Call[In, Out any] = operation[*In, *Out, func(*ec2.Options)]

type ec2Calls struct {
	AttachInternetGateway         ec2Call[ec2.AttachInternetGatewayInput, ec2.AttachInternetGatewayOutput]
	AuthorizeSecurityGroupIngress ec2Call[ec2.AuthorizeSecurityGroupIngressInput, ec2.AuthorizeSecurityGroupIngressOutput]
	CreateInternetGateway         ec2Call[ec2.CreateInternetGatewayInput, ec2.CreateInternetGatewayOutput]
	CreateRoute                   ec2Call[ec2.CreateRouteInput, ec2.CreateRouteOutput]
	CreateSecurityGroup           ec2Call[ec2.CreateSecurityGroupInput, ec2.CreateSecurityGroupOutput]
	CreateSubnet                  ec2Call[ec2.CreateSubnetInput, ec2.CreateSubnetOutput]
	CreateVpc                     ec2Call[ec2.CreateVpcInput, ec2.CreateVpcOutput]
	DeleteInternetGateway         ec2Call[ec2.DeleteInternetGatewayInput, ec2.DeleteInternetGatewayOutput]
	DeleteNetworkInterface        ec2Call[ec2.DeleteNetworkInterfaceInput, ec2.DeleteNetworkInterfaceOutput]
	DeleteSecurityGroup           ec2Call[ec2.DeleteSecurityGroupInput, ec2.DeleteSecurityGroupOutput]
	DeleteSubnet                  ec2Call[ec2.DeleteSubnetInput, ec2.DeleteSubnetOutput]
	DeleteVolume                  ec2Call[ec2.DeleteVolumeInput, ec2.DeleteVolumeOutput]
	DeleteVpc                     ec2Call[ec2.DeleteVpcInput, ec2.DeleteVpcOutput]
	DescribeAvailabilityZones     ec2Call[ec2.DescribeAvailabilityZonesInput, ec2.DescribeAvailabilityZonesOutput]
	DescribeRouteTables           ec2Call[ec2.DescribeRouteTablesInput, ec2.DescribeRouteTablesOutput]
	DetachInternetGateway         ec2Call[ec2.DetachInternetGatewayInput, ec2.DetachInternetGatewayOutput]
	DetachVolume                  ec2Call[ec2.DetachVolumeInput, ec2.DetachVolumeOutput]
	GetConsoleOutput              ec2Call[ec2.GetConsoleOutputInput, ec2.GetConsoleOutputOutput]
	ModifyVpcAttribute            ec2Call[ec2.ModifyVpcAttributeInput, ec2.ModifyVpcAttributeOutput]
	RevokeSecurityGroupIngress    ec2Call[ec2.RevokeSecurityGroupIngressInput, ec2.RevokeSecurityGroupIngressOutput]
	RunInstances                  ec2Call[ec2.RunInstancesInput, ec2.RunInstancesOutput]
	StartInstances                ec2Call[ec2.StartInstancesInput, ec2.StartInstancesOutput]
	StopInstances                 ec2Call[ec2.StopInstancesInput, ec2.StopInstancesOutput]
	TerminateInstances            ec2Call[ec2.TerminateInstancesInput, ec2.TerminateInstancesOutput]

	// A paginator wants these as methods.
	describeImages            ec2Call[ec2.DescribeImagesInput, ec2.DescribeImagesOutput]
	describeInstances         ec2Call[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeInternetGateways  ec2Call[ec2.DescribeInternetGatewaysInput, ec2.DescribeInternetGatewaysOutput]
	describeNetworkInterfaces ec2Call[ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput]
	describeSecurityGroups    ec2Call[ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput]
	describeSubnets           ec2Call[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	describeVolumes           ec2Call[ec2.DescribeVolumesInput, ec2.DescribeVolumesOutput]
	describeVpcs              ec2Call[ec2.DescribeVpcsInput, ec2.DescribeVpcsOutput]
}

func ec2CallsOf(c *ec2.Client) *ec2Calls {
	return &ec2Calls{
		AttachInternetGateway:         c.AttachInternetGateway,
		AuthorizeSecurityGroupIngress: c.AuthorizeSecurityGroupIngress,
		CreateInternetGateway:         c.CreateInternetGateway,
		CreateRoute:                   c.CreateRoute,
		CreateSecurityGroup:           c.CreateSecurityGroup,
		CreateSubnet:                  c.CreateSubnet,
		CreateVpc:                     c.CreateVpc,
		DeleteInternetGateway:         c.DeleteInternetGateway,
		DeleteNetworkInterface:        c.DeleteNetworkInterface,
		DeleteSecurityGroup:           c.DeleteSecurityGroup,
		DeleteSubnet:                  c.DeleteSubnet,
		DeleteVolume:                  c.DeleteVolume,
		DeleteVpc:                     c.DeleteVpc,
		DescribeAvailabilityZones:     c.DescribeAvailabilityZones,
		DescribeRouteTables:           c.DescribeRouteTables,
		DetachInternetGateway:         c.DetachInternetGateway,
		DetachVolume:                  c.DetachVolume,
		GetConsoleOutput:              c.GetConsoleOutput,
		ModifyVpcAttribute:            c.ModifyVpcAttribute,
		RevokeSecurityGroupIngress:    c.RevokeSecurityGroupIngress,
		RunInstances:                  c.RunInstances,
		StartInstances:                c.StartInstances,
		StopInstances:                 c.StopInstances,
		TerminateInstances:            c.TerminateInstances,
		describeImages:                c.DescribeImages,
		describeInstances:             c.DescribeInstances,
		describeInternetGateways:      c.DescribeInternetGateways,
		describeNetworkInterfaces:     c.DescribeNetworkInterfaces,
		describeSecurityGroups:        c.DescribeSecurityGroups,
		describeSubnets:               c.DescribeSubnets,
		describeVolumes:               c.DescribeVolumes,
		describeVpcs:                  c.DescribeVpcs,
	}
}

func (c *ec2Calls) DescribeImages(ctx context.Context, in *ec2.DescribeImagesInput, options ...func(*ec2.Options)) (*ec2.DescribeImagesOutput, error) {
	return c.describeImages(ctx, in, options...)
}

func (c *ec2Calls) DescribeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, options ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	return c.describeInstances(ctx, in, options...)
}

func (c *ec2Calls) DescribeInternetGateways(ctx context.Context, in *ec2.DescribeInternetGatewaysInput, options ...func(*ec2.Options)) (*ec2.DescribeInternetGatewaysOutput, error) {
	return c.describeInternetGateways(ctx, in, options...)
}

func (c *ec2Calls) DescribeNetworkInterfaces(ctx context.Context, in *ec2.DescribeNetworkInterfacesInput, options ...func(*ec2.Options)) (*ec2.DescribeNetworkInterfacesOutput, error) {
	return c.describeNetworkInterfaces(ctx, in, options...)
}

func (c *ec2Calls) DescribeSecurityGroups(ctx context.Context, in *ec2.DescribeSecurityGroupsInput, options ...func(*ec2.Options)) (*ec2.DescribeSecurityGroupsOutput, error) {
	return c.describeSecurityGroups(ctx, in, options...)
}

func (c *ec2Calls) DescribeSubnets(ctx context.Context, in *ec2.DescribeSubnetsInput, options ...func(*ec2.Options)) (*ec2.DescribeSubnetsOutput, error) {
	return c.describeSubnets(ctx, in, options...)
}

func (c *ec2Calls) DescribeVolumes(ctx context.Context, in *ec2.DescribeVolumesInput, options ...func(*ec2.Options)) (*ec2.DescribeVolumesOutput, error) {
	return c.describeVolumes(ctx, in, options...)
}

func (c *ec2Calls) DescribeVpcs(ctx context.Context, in *ec2.DescribeVpcsInput, options ...func(*ec2.Options)) (*ec2.DescribeVpcsOutput, error) {
	return c.describeVpcs(ctx, in, options...)
}

type iamCall[In, Out any] = operation[*In, *Out, func(*iam.Options)]

type iamCalls struct {
	AddRoleToInstanceProfile      iamCall[iam.AddRoleToInstanceProfileInput, iam.AddRoleToInstanceProfileOutput]
	CreateInstanceProfile         iamCall[iam.CreateInstanceProfileInput, iam.CreateInstanceProfileOutput]
	CreateRole                    iamCall[iam.CreateRoleInput, iam.CreateRoleOutput]
	DeleteInstanceProfile         iamCall[iam.DeleteInstanceProfileInput, iam.DeleteInstanceProfileOutput]
	DeleteRole                    iamCall[iam.DeleteRoleInput, iam.DeleteRoleOutput]
	DeleteRolePolicy              iamCall[iam.DeleteRolePolicyInput, iam.DeleteRolePolicyOutput]
	PutRolePolicy                 iamCall[iam.PutRolePolicyInput, iam.PutRolePolicyOutput]
	RemoveRoleFromInstanceProfile iamCall[iam.RemoveRoleFromInstanceProfileInput, iam.RemoveRoleFromInstanceProfileOutput]

	// A paginator wants these as methods.
	listInstanceProfiles iamCall[iam.ListInstanceProfilesInput, iam.ListInstanceProfilesOutput]
	listRoles            iamCall[iam.ListRolesInput, iam.ListRolesOutput]
}

func iamCallsOf(c *iam.Client) *iamCalls {
	return &iamCalls{
		AddRoleToInstanceProfile:      c.AddRoleToInstanceProfile,
		CreateInstanceProfile:         c.CreateInstanceProfile,
		CreateRole:                    c.CreateRole,
		DeleteInstanceProfile:         c.DeleteInstanceProfile,
		DeleteRole:                    c.DeleteRole,
		DeleteRolePolicy:              c.DeleteRolePolicy,
		PutRolePolicy:                 c.PutRolePolicy,
		RemoveRoleFromInstanceProfile: c.RemoveRoleFromInstanceProfile,
		listInstanceProfiles:          c.ListInstanceProfiles,
		listRoles:                     c.ListRoles,
	}
}

func (c *iamCalls) ListInstanceProfiles(ctx context.Context, in *iam.ListInstanceProfilesInput, options ...func(*iam.Options)) (*iam.ListInstanceProfilesOutput, error) {
	return c.listInstanceProfiles(ctx, in, options...)
}

func (c *iamCalls) ListRoles(ctx context.Context, in *iam.ListRolesInput, options ...func(*iam.Options)) (*iam.ListRolesOutput, error) {
	return c.listRoles(ctx, in, options...)
}

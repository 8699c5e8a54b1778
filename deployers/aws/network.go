package aws

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const (
	vpcRange = "10.40.0.0/16"
	anywhere = "0.0.0.0/0"
)

// createNetwork makes the VPC and all that is in it, fills in s, and returns the name of the API's balancer.
func (a *account) createNetwork(ctx context.Context, s *site) (string, error) {
	vpc, err := a.createOnce(ctx, api.CreateVpc{
		CidrBlock: vpcRange, TagSpecification: a.tags("vpc", a.prefix(), a.clusterTag()),
	}, a.named(a.vpcs, a.prefix()))
	if err != nil {
		return "", fmt.Errorf("create the VPC: %w", err)
	}

	var balancerGroup string
	tasks := []func(context.Context) error{
		func(ctx context.Context) error { return a.createGateway(ctx, vpc) },
		func(ctx context.Context) error {
			return apply(ctx, a, api.ModifyVpcAttribute{VpcId: vpc, EnableDnsHostnames: true})
		},
		func(ctx context.Context) (err error) {
			s.Group, err = a.createGroup(ctx, vpc, a.prefix()+"-nodes", a.nodeRules(), a.clusterTag())
			return err
		},
		func(ctx context.Context) (err error) {
			balancerGroup, err = a.createGroup(ctx, vpc, a.prefix()+"-api", []api.Rule{allow("tcp", kubeadm.APIPort, kubeadm.APIPort, anywhere)})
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
func (a *account) named(kind lister, name string) listing {
	return func(ctx context.Context) ([]item, error) { return kind(ctx, a.marked(), filter("tag:Name", name)) }
}

func (a *account) createSubnet(ctx context.Context, vpc, zone, addresses string) (string, error) {
	name := a.prefix() + "-" + zone
	id, err := a.createOnce(ctx, api.CreateSubnet{
		VpcId: vpc, AvailabilityZone: zone, CidrBlock: addresses, TagSpecification: a.tags("subnet", name, a.clusterTag()),
	}, a.named(a.subnets, name))
	if err != nil {
		return "", fmt.Errorf("create the subnet in %s: %w", zone, err)
	}
	return id, nil
}

// createGateway routes by the VPC's main table, which needs no associations and goes with the VPC.
func (a *account) createGateway(ctx context.Context, vpc string) error {
	gateway, err := a.createOnce(ctx, api.CreateInternetGateway{TagSpecification: a.tags("internet-gateway", a.prefix())}, a.named(a.gateways, a.prefix()))
	if err == nil {
		err = apply(ctx, a, api.AttachInternetGateway{InternetGatewayId: gateway, VpcId: vpc}, "Resource.AlreadyAssociated")
	}
	var table string
	if err == nil {
		errUnseen := errors.New("the VPC has no route table")
		err = a.backoff.Retry(ctx, func(err error) bool { return errors.Is(err, errUnseen) || transient(err) }, func(ctx context.Context) error {
			found, _, err := api.List(ctx, a.client, api.DescribeRouteTables{Filter: []api.Filter{filter("vpc-id", vpc)}}, "")
			if err != nil {
				return err
			}
			if len(found) == 0 {
				return errUnseen
			}
			table = found[0].ID
			return nil
		})
	}
	if err == nil {
		err = apply(ctx, a, api.CreateRoute{RouteTableId: table, DestinationCidrBlock: anywhere, GatewayId: gateway}, "RouteAlreadyExists")
	}
	if err != nil {
		return fmt.Errorf("create the internet gateway: %w", err)
	}
	return nil
}

func (a *account) nodeRules() []api.Rule {
	rules := []api.Rule{
		{Protocol: "-1", Ranges: []api.RuleRange{{CIDR: vpcRange}}},
		allow("tcp", 30000, 32767, anywhere), allow("udp", 30000, 32767, anywhere),
	}
	if from := a.ref.Options.List("ssh-from"); len(from) > 0 {
		rules = append(rules, allow("tcp", 22, 22, from...))
	}
	return rules
}

func allow(protocol string, first, last int, from ...string) api.Rule {
	rule := api.Rule{Protocol: protocol, FromPort: &first, ToPort: &last}
	for _, addresses := range from {
		rule.Ranges = append(rule.Ranges, api.RuleRange{CIDR: addresses})
	}
	return rule
}

func (a *account) createGroup(ctx context.Context, vpc, name string, rules []api.Rule, extraTags ...string) (string, error) {
	id, err := a.createOnce(ctx, api.CreateSecurityGroup{
		VpcId: vpc, GroupName: name, GroupDescription: "made by kubetest",
		TagSpecification: a.tags("security-group", name, extraTags...),
	}, a.named(a.groups, name))
	if err == nil {
		err = apply(ctx, a, api.AuthorizeSecurityGroupIngress{GroupId: id, IpPermissions: rules}, "InvalidPermission.Duplicate")
	}
	if err != nil {
		return "", fmt.Errorf("create the security group %s: %w", name, err)
	}
	return id, nil
}

package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const vpcRange = "10.40.0.0/16"

// createNetwork makes the VPC and all that is in it, fills in s, and returns the name of the API's balancer.
func (a *account) createNetwork(ctx context.Context, s *site) (string, error) {
	vpc, err := a.createOnce(ctx, api.CreateVpc{
		CidrBlock: vpcRange, TagSpecification: a.tags("vpc", a.prefix(), a.clusterTag()),
	}, a.named(a.vpcs, a.prefix()))
	if err != nil {
		return "", fmt.Errorf("create the VPC: %w", err)
	}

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
			s.APIGroup, err = a.createGroup(ctx, vpc, a.prefix()+"-api", []api.Rule{allow("tcp", kubeadm.APIPort, kubeadm.APIPort, cloud.APIRanges(a.ref.Options)...)})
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
		err = apply(ctx, a, api.CreateRoute{RouteTableId: table, DestinationCidrBlock: cloud.Anywhere, GatewayId: gateway}, "RouteAlreadyExists")
	}
	if err != nil {
		return fmt.Errorf("create the internet gateway: %w", err)
	}
	return nil
}

// nodeRules admit the VPC, and so the balancers, and what the options ask for.
func (a *account) nodeRules() []api.Rule {
	rules := []api.Rule{{Protocol: "-1", Ranges: []api.RuleRange{{CIDR: vpcRange}}}}
	if from := cloud.Ranges(a.ref.Options, cloud.OptionNodePortsFrom); len(from) > 0 {
		rules = append(rules, allow("tcp", 30000, 32767, from...), allow("udp", 30000, 32767, from...))
	}
	if from := cloud.Ranges(a.ref.Options, cloud.OptionSSHFrom); len(from) > 0 {
		rules = append(rules, allow("tcp", 22, 22, from...))
	}
	return rules
}

// AllowAPI changes one range in each call, since EC2 refuses a whole call for one that is as it should be.
func (a *account) AllowAPI(ctx context.Context, ranges []string) error {
	s, err := cloud.Load[site](a.ref, name)
	if err != nil {
		return err
	}
	groups, err := list(ctx, a, api.DescribeSecurityGroups{Filter: []api.Filter{a.marked(), filter("tag:Name", a.prefix()+"-api")}})
	if err != nil {
		return err
	}
	rule := func(cidr string) []api.Rule { return []api.Rule{allow("tcp", kubeadm.APIPort, kubeadm.APIPort, cidr)} }
	var have []string
	for _, group := range groups {
		for _, r := range group.Rules {
			for _, from := range r.Ranges {
				have = append(have, from.CIDR)
			}
		}
	}
	for _, cidr := range have {
		if err == nil && !slices.Contains(ranges, cidr) {
			err = remove(ctx, a, api.RevokeSecurityGroupIngress{GroupId: s.APIGroup, IpPermissions: rule(cidr)})
		}
	}
	for _, cidr := range ranges {
		if err == nil && !slices.Contains(have, cidr) {
			err = apply(ctx, a, api.AuthorizeSecurityGroupIngress{GroupId: s.APIGroup, IpPermissions: rule(cidr)}, "InvalidPermission.Duplicate")
		}
	}
	return err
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

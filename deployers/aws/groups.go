package aws

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// nodeRules admit the VPC, and so the balancers, and what the options ask for.
func (a *account) nodeRules() []types.IpPermission {
	rules := []types.IpPermission{{IpProtocol: new("-1"), IpRanges: []types.IpRange{{CidrIp: new(vpcRange)}}}}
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
	groups, err := a.describeGroups(ctx, a.marked(), filter("tag:Name", a.prefix()+"-api"))
	if err != nil {
		return err
	}
	var have []string
	for _, group := range groups {
		for _, rule := range group.IpPermissions {
			for _, from := range rule.IpRanges {
				have = append(have, sdk.ToString(from.CidrIp))
			}
		}
	}
	for _, cidr := range have {
		if err == nil && !slices.Contains(ranges, cidr) {
			err = a.revocation(&s.APIGroup, apiRule(cidr))(ctx)
		}
	}
	for _, cidr := range ranges {
		if err == nil && !slices.Contains(have, cidr) {
			err = a.authorize(ctx, s.APIGroup, apiRule(cidr))
		}
	}
	return err
}

func apiRule(from ...string) types.IpPermission {
	return allow("tcp", kubeadm.APIPort, kubeadm.APIPort, from...)
}

func allow(protocol string, first, last int32, from ...string) types.IpPermission {
	rule := types.IpPermission{IpProtocol: &protocol, FromPort: &first, ToPort: &last}
	for _, addresses := range from {
		rule.IpRanges = append(rule.IpRanges, types.IpRange{CidrIp: &addresses})
	}
	return rule
}

func (a *account) authorize(ctx context.Context, group string, rules ...types.IpPermission) error {
	return apply(ctx, a, a.ec2.AuthorizeSecurityGroupIngress,
		&ec2.AuthorizeSecurityGroupIngressInput{GroupId: &group, IpPermissions: rules}, "InvalidPermission.Duplicate")
}

func (a *account) revocation(group *string, rules ...types.IpPermission) func(context.Context) error {
	return removal(a, a.ec2.RevokeSecurityGroupIngress, &ec2.RevokeSecurityGroupIngressInput{GroupId: group, IpPermissions: rules})
}

func (a *account) createGroup(ctx context.Context, vpc, name string, rules []types.IpPermission, extraTags ...string) (string, error) {
	id, err := createOnce(ctx, a, a.ec2.CreateSecurityGroup, &ec2.CreateSecurityGroupInput{
		VpcId: &vpc, GroupName: &name, Description: new("made by kubetest"),
		TagSpecifications: a.tags(types.ResourceTypeSecurityGroup, name, extraTags...),
	}, func(made *ec2.CreateSecurityGroupOutput) *string { return made.GroupId }, a.named(a.groups, name))
	if err == nil {
		err = a.authorize(ctx, id, rules...)
	}
	if err != nil {
		return "", fmt.Errorf("create the security group %s: %w", name, err)
	}
	return id, nil
}

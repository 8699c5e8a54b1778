package aws

import (
	"context"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// createBalancer makes a classic balancer: it is one resource, and a replica can reach itself through it.
func (a *account) createBalancer(ctx context.Context, subnets []string, group string) (string, error) {
	name := new(a.prefix())
	made, err := change(ctx, a, a.elb.CreateLoadBalancer, &elb.CreateLoadBalancerInput{
		LoadBalancerName: name, Subnets: subnets, SecurityGroups: []string{group},
		Listeners: []types.Listener{{Protocol: new("TCP"), LoadBalancerPort: kubeadm.APIPort, InstancePort: new(int32(kubeadm.APIPort))}},
		Tags:      asTags(cloud.MarkOf(a.ref), func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} }),
	})
	if err == nil {
		err = cloud.Together(ctx,
			func(ctx context.Context) error {
				return apply(ctx, a, a.elb.ConfigureHealthCheck, &elb.ConfigureHealthCheckInput{LoadBalancerName: name, HealthCheck: &types.HealthCheck{
					Target:   new(fmt.Sprintf("SSL:%d", kubeadm.APIPort)),
					Interval: new(int32(5)), Timeout: new(int32(4)), HealthyThreshold: new(int32(2)), UnhealthyThreshold: new(int32(2)),
				}})
			},
			func(ctx context.Context) error {
				return apply(ctx, a, a.elb.ModifyLoadBalancerAttributes, &elb.ModifyLoadBalancerAttributesInput{
					LoadBalancerName: name, LoadBalancerAttributes: &types.LoadBalancerAttributes{
						CrossZoneLoadBalancing: &types.CrossZoneLoadBalancing{Enabled: true},
						ConnectionSettings:     &types.ConnectionSettings{IdleTimeout: new(int32(3600))}, // a quiet watch must survive
					},
				})
			})
	}
	if err != nil {
		return "", fmt.Errorf("create the API's balancer: %w", err)
	}
	return sdk.ToString(made.DNSName), nil
}

func (a *account) Balance(ctx context.Context, m kubeadm.Machine, serving bool) (err error) {
	name, members := new(a.prefix()), []types.Instance{{InstanceId: &m.ID}}
	if serving {
		err = apply(ctx, a, a.elb.RegisterInstancesWithLoadBalancer, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: name, Instances: members})
	} else {
		err = apply(ctx, a, a.elb.DeregisterInstancesFromLoadBalancer, &elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: name, Instances: members}, "InvalidInstance")
	}
	if err != nil {
		return fmt.Errorf("change the API's balancer for %s: %w", m.Name, err)
	}
	return nil
}

func (a *account) classicBalancers(ctx context.Context) (items []item, err error) {
	err = pages(ctx, a, elb.NewDescribeLoadBalancersPaginator(a.elb, &elb.DescribeLoadBalancersInput{}), func(page *elb.DescribeLoadBalancersOutput) {
		for _, r := range page.LoadBalancerDescriptions {
			items = append(items, describe("classic-balancer", r.LoadBalancerName, r.VPCId, nil, stageBalancer, func(ctx context.Context) error {
				return remove(ctx, a, a.elb.DeleteLoadBalancer, &elb.DeleteLoadBalancerInput{LoadBalancerName: r.LoadBalancerName})
			}))
		}
	})
	return items, err
}

func (a *account) balancers(ctx context.Context) (items []item, err error) {
	err = pages(ctx, a, elbv2.NewDescribeLoadBalancersPaginator(a.elbv2, &elbv2.DescribeLoadBalancersInput{}), func(page *elbv2.DescribeLoadBalancersOutput) {
		for _, r := range page.LoadBalancers {
			items = append(items, describe("balancer", r.LoadBalancerName, r.VpcId, nil, stageBalancer, func(ctx context.Context) error {
				return remove(ctx, a, a.elbv2.DeleteLoadBalancer, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: r.LoadBalancerArn})
			}))
		}
	})
	return items, err
}

func (a *account) targetGroups(ctx context.Context) (items []item, err error) {
	err = pages(ctx, a, elbv2.NewDescribeTargetGroupsPaginator(a.elbv2, &elbv2.DescribeTargetGroupsInput{}), func(page *elbv2.DescribeTargetGroupsOutput) {
		for _, r := range page.TargetGroups {
			items = append(items, describe("target-group", r.TargetGroupName, r.VpcId, nil, stageLoose, func(ctx context.Context) error {
				return remove(ctx, a, a.elbv2.DeleteTargetGroup, &elbv2.DeleteTargetGroupInput{TargetGroupArn: r.TargetGroupArn})
			}))
		}
	})
	return items, err
}

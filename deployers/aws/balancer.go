package aws

import (
	"context"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// createBalancer makes a classic balancer: it is one resource, and a replica can reach itself through it.
func (a *account) createBalancer(ctx context.Context, subnets []string, group string) (string, error) {
	name := new(a.prefix())
	made, err := change(ctx, a, a.elb.CreateLoadBalancer, &elb.CreateLoadBalancerInput{
		LoadBalancerName: name, Subnets: subnets, SecurityGroups: []string{group},
		Listeners: []elbtypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: kubeadm.APIPort, InstancePort: sdk.Int32(kubeadm.APIPort)}},
		Tags:      asTags(cloud.MarkOf(a.ref), func(key, value *string) elbtypes.Tag { return elbtypes.Tag{Key: key, Value: value} }),
	})
	check := &elb.ConfigureHealthCheckInput{LoadBalancerName: name, HealthCheck: &elbtypes.HealthCheck{
		// Not SSL, which needs the RSA key exchange that API servers refuse from 1.30 on.
		Target:   new(fmt.Sprintf("TCP:%d", kubeadm.APIPort)),
		Interval: sdk.Int32(5), Timeout: sdk.Int32(4), HealthyThreshold: sdk.Int32(2), UnhealthyThreshold: sdk.Int32(2),
	}}
	attributes := &elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: name, LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{
		CrossZoneLoadBalancing: &elbtypes.CrossZoneLoadBalancing{Enabled: true},
		ConnectionSettings:     &elbtypes.ConnectionSettings{IdleTimeout: sdk.Int32(3600)}, // a quiet watch must survive
	}}
	if err == nil {
		err = cloud.Together(ctx,
			func(ctx context.Context) error { return apply(ctx, a, a.elb.ConfigureHealthCheck, check) },
			func(ctx context.Context) error { return apply(ctx, a, a.elb.ModifyLoadBalancerAttributes, attributes) })
	}
	if err != nil {
		return "", fmt.Errorf("create the API's balancer: %w", err)
	}
	return sdk.ToString(made.DNSName), nil
}

func (a *account) Balance(ctx context.Context, m kubeadm.Machine, serving bool) (err error) {
	name, members := new(a.prefix()), []elbtypes.Instance{{InstanceId: &m.ID}}
	if serving {
		err = apply(ctx, a, a.elb.RegisterInstancesWithLoadBalancer,
			&elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: name, Instances: members})
	} else {
		err = apply(ctx, a, a.elb.DeregisterInstancesFromLoadBalancer,
			&elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: name, Instances: members}, "InvalidInstance")
	}
	if err != nil {
		return fmt.Errorf("change the API's balancer for %s: %w", m.Name, err)
	}
	return nil
}

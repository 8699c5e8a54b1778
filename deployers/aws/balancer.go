package aws

import (
	"context"
	"fmt"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// createBalancer makes a classic balancer: it is one resource, and a replica can reach itself through it.
func (a *account) createBalancer(ctx context.Context, subnets []string, group string) (string, error) {
	made, err := change(ctx, a, api.CreateLoadBalancer{
		LoadBalancerName: a.prefix(), Subnets: subnets, SecurityGroups: []string{group}, Tags: asTags(cloud.MarkOf(a.ref)),
		Listeners: []api.Listener{{Protocol: "TCP", LoadBalancerPort: kubeadm.APIPort, InstancePort: kubeadm.APIPort}},
	})
	if err == nil {
		err = cloud.Together(ctx,
			func(ctx context.Context) error {
				return apply(ctx, a, api.ConfigureHealthCheck{LoadBalancerName: a.prefix(), HealthCheck: api.HealthCheck{
					// Not SSL, which needs the RSA key exchange that API servers refuse from 1.30 on.
					Target: fmt.Sprintf("TCP:%d", kubeadm.APIPort), Interval: 5, Timeout: 4, HealthyThreshold: 2, UnhealthyThreshold: 2,
				}})
			},
			func(ctx context.Context) error { // a quiet watch must survive
				return apply(ctx, a, api.ModifyLoadBalancerAttributes{LoadBalancerName: a.prefix(), CrossZone: true, IdleSeconds: 3600})
			})
	}
	if err != nil {
		return "", fmt.Errorf("create the API's balancer: %w", err)
	}
	return made.DNSName, nil
}

func (a *account) Balance(ctx context.Context, m kubeadm.Machine, serving bool) (err error) {
	name, members := a.prefix(), []api.Member{{InstanceId: m.ID}}
	if serving {
		err = apply(ctx, a, api.RegisterInstancesWithLoadBalancer{LoadBalancerName: name, Instances: members})
	} else {
		err = apply(ctx, a, api.DeregisterInstancesFromLoadBalancer{LoadBalancerName: name, Instances: members}, "InvalidInstance")
	}
	if err != nil {
		return fmt.Errorf("change the API's balancer for %s: %w", m.Name, err)
	}
	return nil
}

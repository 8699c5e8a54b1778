package google

import (
	"context"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// listed is what we read of a resource of any kind. The SDK's kinds have no type in common, so each has its own listing.
type listed struct {
	url, description, network, backend string
	labels                             cloud.Mark
	targets                            []string
}

func (p *Project) listInstances(ctx context.Context) (found []listed, err error) {
	instances, err := p.instances(ctx)
	for _, r := range instances {
		found = append(found, listed{url: r.SelfLink, description: r.Description, labels: r.Labels})
	}
	return found, err
}

func (p *Project) listDisks(ctx context.Context) ([]listed, error) {
	call := p.Compute.Disks.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.DiskAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.Disks {
				found = append(found, listed{url: r.SelfLink, description: r.Description, labels: r.Labels})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listForwardingRules(ctx context.Context) ([]listed, error) {
	call := p.Compute.ForwardingRules.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.ForwardingRuleAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.ForwardingRules {
				found = append(found, listed{
					url: r.SelfLink, description: r.Description, labels: r.Labels, network: r.Network, backend: r.BackendService,
				})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listAddresses(ctx context.Context) ([]listed, error) {
	call := p.Compute.Addresses.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.AddressAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.Addresses {
				found = append(found, listed{url: r.SelfLink, description: r.Description, labels: r.Labels, network: r.Network})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listTargetPools(ctx context.Context) ([]listed, error) {
	call := p.Compute.TargetPools.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.TargetPoolAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.TargetPools {
				found = append(found, listed{url: r.SelfLink, description: r.Description, targets: r.Instances})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listBackendServices(ctx context.Context) ([]listed, error) {
	call := p.Compute.BackendServices.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.BackendServiceAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.BackendServices {
				found = append(found, listed{url: r.SelfLink, description: r.Description, network: r.Network})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listInstanceGroups(ctx context.Context) ([]listed, error) {
	call := p.Compute.InstanceGroups.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.InstanceGroupAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.InstanceGroups {
				found = append(found, listed{url: r.SelfLink, description: r.Description, network: r.Network})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listNetworkEndpointGroups(ctx context.Context) ([]listed, error) {
	call := p.Compute.NetworkEndpointGroups.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.NetworkEndpointGroupAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.NetworkEndpointGroups {
				found = append(found, listed{url: r.SelfLink, description: r.Description, network: r.Network})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listHealthChecks(ctx context.Context) ([]listed, error) {
	call := p.Compute.HealthChecks.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.HealthChecksAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.HealthChecks {
				found = append(found, listed{url: r.SelfLink, description: r.Description})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listHTTPHealthChecks(ctx context.Context) ([]listed, error) {
	call := p.Compute.HttpHealthChecks.List(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.HttpHealthCheckList) (found []listed, _ []string) {
		for _, r := range page.Items {
			found = append(found, listed{url: r.SelfLink, description: r.Description})
		}
		return found, nil
	})
}

func (p *Project) listFirewalls(ctx context.Context) ([]listed, error) {
	call := p.Compute.Firewalls.List(p.networkProject())
	return list(ctx, p, call.Pages, func(page *compute.FirewallList) (found []listed, _ []string) {
		for _, r := range page.Items {
			found = append(found, listed{
				url: r.SelfLink, description: r.Description, network: r.Network, targets: r.TargetTags,
			})
		}
		return found, nil
	})
}

func (p *Project) listSubnetworks(ctx context.Context) ([]listed, error) {
	call := p.Compute.Subnetworks.AggregatedList(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.SubnetworkAggregatedList) (found []listed, _ []string) {
		for _, scope := range page.Items {
			for _, r := range scope.Subnetworks {
				found = append(found, listed{url: r.SelfLink, description: r.Description, network: r.Network})
			}
		}
		return found, page.Unreachables
	})
}

func (p *Project) listNetworks(ctx context.Context) ([]listed, error) {
	call := p.Compute.Networks.List(p.ID)
	return list(ctx, p, call.Pages, func(page *compute.NetworkList) (found []listed, _ []string) {
		for _, r := range page.Items {
			found = append(found, listed{url: r.SelfLink, description: r.Description})
		}
		return found, nil
	})
}

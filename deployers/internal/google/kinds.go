package google

import (
	"context"
	"path"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Each kind is spelled out because the SDK gives its pages, scopes and calls no
// type in common, and an interface over them would defeat the linker; see Compute.

func (p *Project) instances() lister {
	api := Compute(p)
	return listing(p, api.Instances.AggregatedList(p.ID).Pages, func(page *compute.InstanceAggregatedList) []item {
		return scoped(page.Items, func(s compute.InstancesScopedList) []*compute.Instance { return s.Instances }, func(zone string, r *compute.Instance) item {
			return describe(p, "instance", zone, r.Name, cloud.MachineStage, r.Labels,
				func(ctx context.Context) Mutation { return api.Instances.Delete(p.ID, zone, r.Name).Context(ctx).Do })
		})
	})
}

func (p *Project) machineListings() []lister {
	api := Compute(p)
	return []lister{
		p.instances(),
		listing(p, api.Disks.AggregatedList(p.ID).Pages, func(page *compute.DiskAggregatedList) []item {
			return scoped(page.Items, func(s compute.DisksScopedList) []*compute.Disk { return s.Disks }, func(where string, r *compute.Disk) item {
				disk := describe(p, "disk", where, r.Name, stageFrontend, r.Labels, func(ctx context.Context) Mutation {
					if r.Region != "" {
						return api.RegionDisks.Delete(p.ID, where, r.Name).Context(ctx).Do
					}
					return api.Disks.Delete(p.ID, where, r.Name).Context(ctx).Do
				})
				disk.cluster = r.Labels["goog-k8s-cluster-name"]
				return disk
			})
		}),
	}
}

func (p *Project) balancerListings() []lister {
	api, marked := Compute(p), cloud.ParseDescription
	return []lister{
		listing(p, api.ForwardingRules.AggregatedList(p.ID).Pages, func(page *compute.ForwardingRuleAggregatedList) []item {
			return scoped(page.Items, func(s compute.ForwardingRulesScopedList) []*compute.ForwardingRule { return s.ForwardingRules }, func(region string, r *compute.ForwardingRule) item {
				rule := describe(p, "forwarding-rule", region, r.Name, stageFrontend, marked(r.Description),
					func(ctx context.Context) Mutation {
						return api.ForwardingRules.Delete(p.ID, region, r.Name).Context(ctx).Do
					})
				rule.backend = path.Base(r.BackendService)
				return rule.in(r.Network)
			})
		}),
		listing(p, api.Addresses.AggregatedList(p.ID).Pages, func(page *compute.AddressAggregatedList) []item {
			return scoped(page.Items, func(s compute.AddressesScopedList) []*compute.Address { return s.Addresses }, func(region string, r *compute.Address) item {
				return describe(p, "address", region, r.Name, stageBackend, marked(r.Description),
					func(ctx context.Context) Mutation { return api.Addresses.Delete(p.ID, region, r.Name).Context(ctx).Do })
			})
		}),
		listing(p, api.TargetPools.AggregatedList(p.ID).Pages, func(page *compute.TargetPoolAggregatedList) []item {
			return scoped(page.Items, func(s compute.TargetPoolsScopedList) []*compute.TargetPool { return s.TargetPools }, func(region string, r *compute.TargetPool) item {
				return describe(p, "target-pool", region, r.Name, stageBackend, marked(r.Description),
					func(ctx context.Context) Mutation {
						return api.TargetPools.Delete(p.ID, region, r.Name).Context(ctx).Do
					}).in("", r.Instances...)
			})
		}),
		listing(p, api.BackendServices.AggregatedList(p.ID).Pages, func(page *compute.BackendServiceAggregatedList) []item {
			return scoped(page.Items, func(s compute.BackendServicesScopedList) []*compute.BackendService { return s.BackendServices }, func(region string, r *compute.BackendService) item {
				return describe(p, "backend-service", region, r.Name, stageBackend, nil,
					func(ctx context.Context) Mutation {
						return api.RegionBackendServices.Delete(p.ID, region, r.Name).Context(ctx).Do
					}).in(r.Network)
			})
		}),
		listing(p, api.InstanceGroups.AggregatedList(p.ID).Pages, func(page *compute.InstanceGroupAggregatedList) []item {
			return scoped(page.Items, func(s compute.InstanceGroupsScopedList) []*compute.InstanceGroup { return s.InstanceGroups }, func(zone string, r *compute.InstanceGroup) item {
				return describe(p, "instance-group", zone, r.Name, stageTargets, nil,
					func(ctx context.Context) Mutation {
						return api.InstanceGroups.Delete(p.ID, zone, r.Name).Context(ctx).Do
					}).in(r.Network)
			})
		}),
		listing(p, api.NetworkEndpointGroups.AggregatedList(p.ID).Pages, func(page *compute.NetworkEndpointGroupAggregatedList) []item {
			return scoped(page.Items, func(s compute.NetworkEndpointGroupsScopedList) []*compute.NetworkEndpointGroup {
				return s.NetworkEndpointGroups
			}, func(zone string, r *compute.NetworkEndpointGroup) item {
				return describe(p, "endpoint-group", zone, r.Name, stageTargets, nil,
					func(ctx context.Context) Mutation {
						return api.NetworkEndpointGroups.Delete(p.ID, zone, r.Name).Context(ctx).Do
					}).in(r.Network)
			})
		}),
		listing(p, api.HealthChecks.AggregatedList(p.ID).Pages, func(page *compute.HealthChecksAggregatedList) []item {
			return scoped(page.Items, func(s compute.HealthChecksScopedList) []*compute.HealthCheck { return s.HealthChecks }, func(where string, r *compute.HealthCheck) item {
				return describe(p, "health-check", where, r.Name, stageTargets, nil, func(ctx context.Context) Mutation {
					if where == "global" {
						return api.HealthChecks.Delete(p.ID, r.Name).Context(ctx).Do
					}
					return api.RegionHealthChecks.Delete(p.ID, where, r.Name).Context(ctx).Do
				})
			})
		}),
		listing(p, api.HttpHealthChecks.List(p.ID).Pages, func(page *compute.HttpHealthCheckList) []item {
			return each(page.Items, func(r *compute.HttpHealthCheck) item {
				return describe(p, "http-health-check", "global", r.Name, stageTargets, nil,
					func(ctx context.Context) Mutation { return api.HttpHealthChecks.Delete(p.ID, r.Name).Context(ctx).Do })
			})
		}),
	}
}

func (p *Project) networkListings() []lister {
	api, marked, host := Compute(p), cloud.ParseDescription, p.networkProject()
	return []lister{
		listing(p, api.Firewalls.List(host).Pages, func(page *compute.FirewallList) []item {
			return each(page.Items, func(r *compute.Firewall) item {
				rule := describe(p, "firewall", "global", r.Name, stageFirewall, marked(r.Description),
					func(ctx context.Context) Mutation { return api.Firewalls.Delete(host, r.Name).Context(ctx).Do })
				rule.Evidence = true
				return rule.in(r.Network, r.TargetTags...)
			})
		}),
		listing(p, api.Subnetworks.AggregatedList(p.ID).Pages, func(page *compute.SubnetworkAggregatedList) []item {
			return scoped(page.Items, func(s compute.SubnetworksScopedList) []*compute.Subnetwork { return s.Subnetworks }, func(region string, r *compute.Subnetwork) item {
				return describe(p, "subnetwork", region, r.Name, stageSubnetwork, marked(r.Description),
					func(ctx context.Context) Mutation {
						return api.Subnetworks.Delete(p.ID, region, r.Name).Context(ctx).Do
					}).in(r.Network)
			})
		}),
		listing(p, api.Networks.List(p.ID).Pages, func(page *compute.NetworkList) []item {
			return each(page.Items, func(r *compute.Network) item {
				return describe(p, "network", "global", r.Name, stageNetwork, marked(r.Description),
					func(ctx context.Context) Mutation { return api.Networks.Delete(p.ID, r.Name).Context(ctx).Do })
			})
		}),
	}
}

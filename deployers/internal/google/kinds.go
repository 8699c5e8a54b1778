package google

import (
	"context"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// kind is a collection of Compute Engine.
type kind struct {
	name, collection string
	stage            int
	list             func(context.Context) ([]listed, error)
	deleters         deleters
}

// kinds lists all that we, or a cluster's controllers, create.
func (p *Project) kinds() []kind {
	api := p.Compute
	return []kind{
		{"instance", "instances", cloud.MachineStage, p.listInstances, deleters{zonal: scoped(p, api.Instances.Delete)}},
		{"disk", "disks", stageFrontend, p.listDisks, deleters{
			zonal:    scoped(p, api.Disks.Delete),
			regional: scoped(p, api.RegionDisks.Delete),
		}},
		{"forwarding-rule", "forwardingRules", stageFrontend, p.listForwardingRules, deleters{
			regional: scoped(p, api.ForwardingRules.Delete),
			global:   unscoped(p, api.GlobalForwardingRules.Delete),
		}},
		{"address", "addresses", stageBackend, p.listAddresses, deleters{
			regional: scoped(p, api.Addresses.Delete),
			global:   unscoped(p, api.GlobalAddresses.Delete),
		}},
		{"target-pool", "targetPools", stageBackend, p.listTargetPools, deleters{regional: scoped(p, api.TargetPools.Delete)}},
		{"backend-service", "backendServices", stageBackend, p.listBackendServices, deleters{
			regional: scoped(p, api.RegionBackendServices.Delete),
			global:   unscoped(p, api.BackendServices.Delete),
		}},
		{"instance-group", "instanceGroups", stageTargets, p.listInstanceGroups, deleters{zonal: scoped(p, api.InstanceGroups.Delete)}},
		{"endpoint-group", "networkEndpointGroups", stageTargets, p.listNetworkEndpointGroups, deleters{
			zonal:    scoped(p, api.NetworkEndpointGroups.Delete),
			regional: scoped(p, api.RegionNetworkEndpointGroups.Delete),
			global:   unscoped(p, api.GlobalNetworkEndpointGroups.Delete),
		}},
		{"health-check", "healthChecks", stageTargets, p.listHealthChecks, deleters{
			regional: scoped(p, api.RegionHealthChecks.Delete),
			global:   unscoped(p, api.HealthChecks.Delete),
		}},
		{"http-health-check", "httpHealthChecks", stageTargets, p.listHTTPHealthChecks, deleters{
			global: unscoped(p, api.HttpHealthChecks.Delete),
		}},
		{"firewall", "firewalls", stageFirewall, p.listFirewalls, deleters{global: unscoped(p, api.Firewalls.Delete)}},
		{"subnetwork", "subnetworks", stageSubnetwork, p.listSubnetworks, deleters{regional: scoped(p, api.Subnetworks.Delete)}},
		{"network", "networks", stageNetwork, p.listNetworks, deleters{global: unscoped(p, api.Networks.Delete)}},
	}
}

type (
	deleter = func(context.Context, link) error
	// deleters has a kind's deleter for each level, since each has a service of its own.
	deleters map[string]deleter
)

func scoped[C Call[C, *compute.Operation]](p *Project, call func(project, scope, name string) C) deleter {
	return func(ctx context.Context, at link) error { return Delete(ctx, p, call(at.project, at.scope, at.name)) }
}

func unscoped[C Call[C, *compute.Operation]](p *Project, call func(project, name string) C) deleter {
	return func(ctx context.Context, at link) error { return Delete(ctx, p, call(at.project, at.name)) }
}

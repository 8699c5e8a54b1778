package google

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Permissions returns a permission for each verb on a collection, such as compute.instances.
func Permissions(collection string, verbs ...string) (permissions []string) {
	for _, verb := range verbs {
		permissions = append(permissions, collection+"."+verb)
	}
	return permissions
}

func (p *Project) checkPermissions(ctx context.Context, place Place, demand Demand) []deployers.Check {
	wanted := map[string][]string{p.ID: slices.Concat(demand.Permissions, []string{"compute.globalOperations.list", "compute.instances.getSerialPortOutput"})}
	// Up must not make what Down could not find and delete.
	for _, k := range p.kinds() {
		if k.stage < stageFirewall {
			wanted[p.ID] = append(wanted[p.ID], Permissions("compute."+path.Base(k.collection), "list", "delete")...)
		}
	}
	if place.own {
		wanted[p.ID] = slices.Concat(wanted[p.ID], Permissions("compute.networks", "create", "delete"), Permissions("compute.subnetworks", "create", "delete"))
	}
	host := p.networkProject()
	wanted[host] = slices.Concat(wanted[host], Permissions("compute.firewalls", "create", "update", "list", "delete"), []string{"compute.networks.updatePolicy"})

	var checks []deployers.Check
	for _, project := range slices.Sorted(maps.Keys(wanted)) {
		checks = append(checks, p.testPermissions(ctx, "permissions in "+project, "cloudresourcemanager", "projects/"+project, wanted[project]))
	}
	if demand.Account != "" {
		checks = append(checks, p.testPermissions(ctx, "use of "+demand.Account, "iam", "projects/-/serviceAccounts/"+demand.Account, []string{"iam.serviceAccounts.actAs"}))
	}
	return checks
}

func (p *Project) testPermissions(ctx context.Context, name, api, resource string, wanted []string) deployers.Check {
	type set struct {
		Permissions []string `json:"permissions"`
	}
	granted, err := Call[set](ctx, p, Request{API: api, Method: http.MethodPost, Path: resource + ":testIamPermissions", Body: set{wanted}})
	if IsNotFound(err) {
		return cloud.Finding(name, "", errors.New(path.Base(resource)+" does not exist"), "name one that does")
	}
	if err != nil {
		return cloud.Unchecked(name, err, "enable "+api+".googleapis.com to have it checked")
	}
	return cloud.CheckPermissions(name, slices.DeleteFunc(wanted, func(permission string) bool { return slices.Contains(granted.Permissions, permission) }))
}

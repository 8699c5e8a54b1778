package google

import (
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"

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
	wanted := map[string][]string{
		p.ID: slices.Concat(demand.Permissions, []string{"compute.globalOperations.list", "compute.instances.getSerialPortOutput"}),
	}
	// Up must not make what Down could not find and delete.
	for _, k := range p.kinds() {
		if k.stage < stageFirewall {
			wanted[p.ID] = append(wanted[p.ID], Permissions("compute."+k.collection, "list", "delete")...)
		}
	}
	if place.own {
		wanted[p.ID] = slices.Concat(wanted[p.ID],
			Permissions("compute.networks", "create", "delete"), Permissions("compute.subnetworks", "create", "delete"))
	}
	host := p.networkProject()
	wanted[host] = slices.Concat(wanted[host],
		Permissions("compute.firewalls", "create", "update", "list", "delete"), []string{"compute.networks.updatePolicy"})

	var checks []deployers.Check
	for _, project := range slices.Sorted(maps.Keys(wanted)) {
		granted, err := p.grantedInProject(ctx, project, wanted[project])
		checks = append(checks, judgePermissions("permissions in "+project, "cloudresourcemanager", project, wanted[project], granted, err))
	}
	if demand.Account != "" {
		actAs := []string{"iam.serviceAccounts.actAs"}
		granted, err := p.grantedOnAccount(ctx, demand.Account, actAs)
		checks = append(checks, judgePermissions("use of "+demand.Account, "iam", demand.Account, actAs, granted, err))
	}
	return checks
}

func (p *Project) grantedInProject(ctx context.Context, project string, wanted []string) ([]string, error) {
	api, err := cloudresourcemanager.NewService(ctx, p.ClientOptions("/")...)
	if err != nil {
		return nil, err
	}
	reply, err := Get(ctx, p,
		api.Projects.TestIamPermissions(project, &cloudresourcemanager.TestIamPermissionsRequest{Permissions: wanted}))
	if err != nil {
		return nil, err
	}
	return reply.Permissions, nil
}

func (p *Project) grantedOnAccount(ctx context.Context, account string, wanted []string) ([]string, error) {
	api, err := iam.NewService(ctx, p.ClientOptions("/")...)
	if err != nil {
		return nil, err
	}
	request := &iam.TestIamPermissionsRequest{Permissions: wanted}
	reply, err := Get(ctx, p, api.Projects.ServiceAccounts.TestIamPermissions("projects/-/serviceAccounts/"+account, request))
	if err != nil {
		return nil, err
	}
	return reply.Permissions, nil
}

func judgePermissions(name, api, resource string, wanted, granted []string, err error) deployers.Check {
	if IsNotFound(err) {
		return cloud.Finding(name, "", errors.New(resource+" does not exist"), "name one that does")
	}
	if err != nil {
		return cloud.Unchecked(name, err, "enable "+api+".googleapis.com to have it checked")
	}
	return cloud.CheckPermissions(name,
		slices.DeleteFunc(wanted, func(permission string) bool { return slices.Contains(granted, permission) }))
}

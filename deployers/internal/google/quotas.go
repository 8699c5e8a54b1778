package google

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Demand is what a cluster adds to its project.
type Demand struct {
	// Machines counts them by the option that names their type.
	Machines map[string]int
	// Balancers is how many forwarding rules it has, each with an address and a target pool.
	Balancers int
	// Permissions are those that its deployer needs beyond the network and the teardown.
	Permissions []string
	// Account is the service account that its machines act as, if any. "default" is the project's.
	Account string
}

// CheckDemand checks that the machine types exist, that the quotas have room, and that we may act.
func (p *Project) CheckDemand(ctx context.Context, place Place, demand Demand) (checks []deployers.Check) {
	needs := map[string]int{"FIREWALLS": len(p.firewallRules(demand.Balancers > 0))}
	for _, metric := range []string{"IN_USE_ADDRESSES", "STATIC_ADDRESSES", "FORWARDING_RULES", "TARGET_POOLS"} {
		needs[metric] = demand.Balancers
	}
	if place.own {
		needs["NETWORKS"], needs["SUBNETWORKS"] = 1, 1
	}
	if p.networkProject() != p.ID {
		delete(needs, "FIREWALLS")
	}
	for _, key := range slices.Sorted(maps.Keys(demand.Machines)) {
		size, count := p.Ref.Options[key], demand.Machines[key]
		machine, err := Get(ctx, p, p.Compute.MachineTypes.Get(p.ID, place.Zones[0], size))
		if IsNotFound(err) {
			err = errors.New(place.Zones[0] + " has no machine type " + size)
		}
		checks = append(checks, cloud.Finding(key, size, err, "choose another with --option "+key))
		if err == nil {
			needs[cpuMetric(size)] += count * int(machine.GuestCpus)
			needs["CPUS_ALL_REGIONS"] += count * int(machine.GuestCpus)
		}
		needs["INSTANCES"] += count
		needs["IN_USE_ADDRESSES"] += count
		if DiskType(size) != "" {
			needs["SSD_TOTAL_GB"] += count * p.Ref.Options.Int(cloud.OptionDiskSize)
		}
	}
	project, err := Get(ctx, p, p.Compute.Projects.Get(p.ID))
	if err != nil {
		return append(checks, cloud.Unchecked("quotas and permissions", err, "grant compute.projects.get"))
	}
	if demand.Account == "default" {
		demand.Account = project.DefaultServiceAccount
	}
	// Where both have a metric, the region's counts what Up makes.
	var quotas []cloud.Quota
	for _, q := range slices.Concat(place.quotas, project.Quotas) {
		if needs[q.Metric] > 0 && q.Limit >= 0 {
			quotas = append(quotas, cloud.Quota{
				Name: q.Metric, Limit: int(min(q.Limit, math.MaxInt32)), Used: int(q.Usage), Need: needs[q.Metric],
			})
			delete(needs, q.Metric)
		}
	}
	return slices.Concat(checks, []deployers.Check{cloud.CheckQuotas(quotas)}, p.checkPermissions(ctx, place, demand))
}

func familyOf(size string) string {
	family, _, _ := strings.Cut(size, "-")
	return family
}

// cpuMetric names the quota of a machine type. The oldest families share one.
func cpuMetric(size string) string {
	if slices.Contains([]string{"e2", "n1", "f1", "g1", "custom"}, familyOf(size)) {
		return "CPUS"
	}
	return strings.ToUpper(familyOf(size)) + "_CPUS"
}

// DiskType returns the type of a machine's boot disk. It is empty for the newer
// families, whose default is not a spinning disk, and some of which refuse ours.
func DiskType(size string) string {
	if cpuMetric(size) == "CPUS" || slices.Contains([]string{"n2", "n2d", "t2a", "t2d", "c2", "c2d", "m1", "m2", "a2"}, familyOf(size)) {
		return "pd-balanced"
	}
	return ""
}

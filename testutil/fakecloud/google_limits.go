package fakecloud

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultAccount is the project's default service account, and ClusterAccount another.
const (
	DefaultAccount = "123-compute@developer.invalid"
	ClusterAccount = "clusters@test-project.invalid"
)

// quotas lists the limits of a small project, unless a test has set others.
func (g *Google) quotas(defaults map[string]int) (quotas []any) {
	for metric, limit := range defaults {
		usage := 0
		if metric == "NETWORKS" {
			usage = len(g.matching("projects/" + Project + "/global/networks/*"))
		}
		quotas = append(quotas, object{"metric": metric, "limit": g.limit(metric, limit), "usage": usage})
	}
	return quotas
}

// ssdLimit counts for each cluster alone, so that tests can have several.
const ssdLimit = 250

// testPermissions answers for a project or a service account.
func (g *Google) testPermissions(at string, body object) (object, *refusal) {
	if _, account, ok := strings.Cut(at, "/serviceAccounts/"); ok && account != DefaultAccount && account != ClusterAccount {
		return nil, notFound(account)
	}
	isDenied := func(name any) bool { return slices.Contains(g.denied, fmt.Sprint(name)) }
	return object{"permissions": without(body["permissions"], isDenied)}, nil
}

// admitSchedule refuses an end that is under 30 seconds or over 120 days away.
func admitSchedule(instance object) *refusal {
	if text := instance.text("scheduling", "terminationTime"); text != "" {
		end, err := time.Parse(time.RFC3339, text)
		if err != nil || time.Until(end) < 30*time.Second || time.Until(end) > 120*24*time.Hour {
			return refuse(http.StatusBadRequest, "invalid", "Invalid value for field 'resource.scheduling.terminationTime': %s", text)
		}
	}
	return nil
}

func (g *Google) Machines() (machines []Machine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, at := range g.matching("projects/*/zones/*/instances/*") {
		o := g.objects[at]
		m := Machine{Name: path.Base(at), Metadata: g.metadata[at].String(), Privileged: o["serviceAccounts"] != nil}
		for _, config := range o.list("networkInterfaces")[0].list("accessConfigs") {
			m.Address = config.text("natIP")
		}
		if disks := o.list("disks"); len(disks) > 0 {
			m.DiskGB, _ = strconv.Atoi(disks[0].text("initializeParams", "diskSizeGb"))
			m.DiskType = path.Base(cmp.Or(disks[0].text("initializeParams", "diskType"), "pd-standard"))
		}
		if o.text("scheduling", "instanceTerminationAction") == "DELETE" {
			m.Ends, _ = time.Parse(time.RFC3339, o.text("scheduling", "terminationTime"))
		}
		machines = append(machines, m)
	}
	return machines
}

// assignAddress gives an instance another public address at each start.
func (g *Google) assignAddress(instance object) {
	for _, config := range instance.list("networkInterfaces")[0].list("accessConfigs") {
		config["natIP"] = g.newAddress()
	}
}

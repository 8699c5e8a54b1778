package fakecloud

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

func kindOf(at string) string { return path.Base(path.Dir(at)) }

func (g *Google) insert(at string, o object) *refusal {
	if no := g.admit(at, o); no != nil {
		return no
	}
	switch scope := path.Dir(path.Dir(at)); kindOf(at) {
	case "addresses":
		o["address"] = g.guests.Open()
	case "instances":
		if slices.Contains(g.exhausted, path.Base(scope)) {
			return refuse(http.StatusServiceUnavailable, "ZONE_RESOURCE_POOL_EXHAUSTED", "The zone '%s' does not have enough resources", scope)
		}
		for _, disk := range o.list("disks") {
			disk["source"] = scope + "/disks/" + path.Base(at)
			g.put(disk.text("source"), object{"labels": disk.at("initializeParams", "labels")})
		}
		for _, item := range o.list("metadata", "items") {
			if item["key"] == "startup-script" {
				g.guests.Boot(path.Base(at), "", item.text("value"))
			}
		}
		delete(o, "metadata") // it would slow every listing
	}
	g.put(at, o)
	g.reroute()
	return nil
}

func (g *Google) remove(at string) *refusal {
	o := g.objects[at]
	if o == nil {
		return refuse(http.StatusNotFound, "RESOURCE_NOT_FOUND", "The resource '%s' was not found", at)
	}
	if user := g.userOf(at); user != "" {
		return refuse(http.StatusBadRequest, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "%s is already being used by %s", at, user)
	}
	delete(g.objects, at)
	switch kindOf(at) {
	case "addresses":
		g.guests.Close(o.text("address"))
	case "instances":
		g.guests.Halt(path.Base(at))
		for _, disk := range o.list("disks") {
			if disk["autoDelete"] == true {
				delete(g.objects, disk.text("source"))
			}
		}
		for _, pool := range g.matching("projects/*/regions/*/targetPools/*") {
			g.objects[pool]["instances"] = without(g.objects[pool]["instances"], func(member any) bool { return member == at })
		}
	}
	g.reroute()
	return nil
}

func without(list any, drop func(any) bool) []any {
	values, _ := list.([]any)
	return slices.DeleteFunc(values, drop)
}

func (g *Google) act(at, verb string, body object, device string) *refusal {
	o := g.objects[at]
	if o == nil {
		return notFound(at)
	}
	switch verb {
	case "start", "stop":
		g.guests.Power(path.Base(at), verb == "start")
	case "detachDisk":
		o["disks"] = without(o["disks"], func(disk any) bool { return asObject(disk)["deviceName"] == device })
	case "addInstance", "removeInstance":
		for _, member := range body.list("instances") {
			members := without(o["instances"], func(other any) bool { return other == member["instance"] })
			if o["instances"] = members; verb == "addInstance" {
				o["instances"] = append(members, member["instance"])
			}
		}
		g.reroute()
	default:
		return notFound(at + "/" + verb)
	}
	return nil
}

func (g *Google) reroute() {
	for _, at := range g.matching("projects/*/regions/*/forwardingRules/*") {
		rule := g.objects[at]
		var members []string
		for _, instance := range g.objects[rule.text("target")].texts("instances") {
			members = append(members, path.Base(instance))
		}
		g.guests.Route(rule.text("IPAddress"), members)
	}
}

// Litter names things as cloud-provider-gcp does: after a Service's UID or the cluster's, and with no label.
func (g *Google) Litter(prefix string) (disk, node string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	nodes := g.matching("projects/*/zones/*/instances/*" + prefix + "-*")
	last := nodes[len(nodes)-1]
	instance, zone := g.objects[last], path.Dir(path.Dir(last))
	network := g.objects[instance.list("networkInterfaces")[0].text("subnetwork")].text("network")
	global, regional := "projects/"+Project+"/global/", "projects/"+Project+"/regions/"+Region+"/"
	uids := fmt.Sprintf("%x", sha256.Sum256([]byte(prefix)))
	external, internal, cluster := "a"+uids[:31], "a"+uids[32:63], uids[8:24]
	tags := instance.texts("tags", "items")

	for _, name := range []string{"k8s-fw-" + external, "k8s-" + cluster + "-node-http-hc", "k8s-fw-" + internal, "k8s-" + cluster + "-node-hc"} {
		g.put(path.Dir(path.Dir(network))+"/firewalls/"+name, object{"network": network, "targetTags": []any{tags[len(tags)-1]}, "sourceRanges": []any{"130.211.0.0/22"}})
	}
	check, group := "k8s-"+cluster+"-node", zone+"/instanceGroups/k8s-ig--"+cluster
	g.put(global+"httpHealthChecks/"+check, object{})
	g.put(regional+"targetPools/"+external, object{"instances": []any{last}, "healthChecks": []any{global + "httpHealthChecks/" + check}})
	g.put(regional+"addresses/"+external, object{"address": "address of " + external})
	g.put(regional+"forwardingRules/"+external, object{"target": regional + "targetPools/" + external, "IPAddress": "address of " + external})
	g.put(global+"healthChecks/"+check, object{})
	g.put(group, object{"network": network})
	g.put(regional+"backendServices/"+internal, object{"backends": []any{object{"group": group}}, "healthChecks": []any{global + "healthChecks/" + check}})
	g.put(regional+"forwardingRules/"+internal, object{"backendService": regional + "backendServices/" + internal, "network": network})

	disk, labels := zone+"/disks/pvc-"+uids[:8], instance["labels"]
	if strings.HasPrefix(path.Base(last), "gke-") {
		labels = object{"goog-k8s-cluster-name": prefix}
	}
	g.put(disk, object{"labels": labels})
	disks, _ := instance["disks"].([]any)
	instance["disks"] = append(disks, object{"source": disk, "deviceName": "persistent-disk-1"})
	return disk, path.Base(last)
}

// Stray creates a disk that no deployer can tell from a stranger's.
func (g *Google) Stray(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.put("projects/"+Project+"/zones/"+Region+"-a/disks/"+name, object{})
}

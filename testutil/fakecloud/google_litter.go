package fakecloud

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
)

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

	admit := func(rules ...string) {
		for _, name := range rules {
			g.put(path.Dir(path.Dir(network))+"/firewalls/"+name, object{
				"network": network, "targetTags": []any{tags[len(tags)-1]}, "sourceRanges": []any{"130.211.0.0/22"},
			})
		}
	}
	admit("k8s-fw-"+external, "k8s-"+cluster+"-node-http-hc", "k8s-fw-"+internal, "k8s-"+cluster+"-node-hc")
	check, group := "k8s-"+cluster+"-node", zone+"/instanceGroups/k8s-ig--"+cluster
	g.put(global+"httpHealthChecks/"+check, object{})
	g.put(regional+"targetPools/"+external, object{"instances": []any{last}, "healthChecks": []any{global + "httpHealthChecks/" + check}})
	g.put(regional+"addresses/"+external, object{"address": "address of " + external})
	g.put(regional+"forwardingRules/"+external,
		object{"target": regional + "targetPools/" + external, "IPAddress": "address of " + external})
	g.put(global+"healthChecks/"+check, object{})
	g.put(group, object{"network": network})
	g.put(regional+"backendServices/"+internal,
		object{"backends": []any{object{"group": group}}, "healthChecks": []any{global + "healthChecks/" + check}})
	g.put(regional+"forwardingRules/"+internal, object{"backendService": regional + "backendServices/" + internal, "network": network})

	disk, labels := zone+"/disks/pvc-"+uids[:8], instance["labels"]
	if strings.HasPrefix(path.Base(last), "gke-") {
		labels = object{"goog-k8s-cluster-name": prefix}
		// GKE has a second controller, with names of its own and regional health checks.
		backend, shared := "k8s2-"+uids[:8]+"-default-web-"+uids[8:16], "k8s2-"+uids[:8]+"-l4-shared-hc"
		admit(backend, shared+"-fw")
		g.put(regional+"healthChecks/"+shared, object{})
		g.put(regional+"backendServices/"+backend, object{"healthChecks": []any{regional + "healthChecks/" + shared}})
		g.put(regional+"forwardingRules/a"+uids[16:47], object{"backendService": regional + "backendServices/" + backend})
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

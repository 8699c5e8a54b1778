package fakecloud

import (
	"maps"
	"net/http"
	"path"
	"slices"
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
			return refuse(http.StatusServiceUnavailable, "ZONE_RESOURCE_POOL_EXHAUSTED",
				"The zone '%s' does not have enough resources", scope)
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
		g.metadata[at] = object{"items": o.at("metadata", "items"), "fingerprint": "Zmlyc3Q="}
		delete(o, "metadata")
		g.assignAddress(o)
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
		g.assignAddress(o)
	case "setMetadata":
		g.metadata[at] = object{"items": body["items"], "fingerprint": "bGF0ZXI="}
	case "patch":
		maps.Copy(o, body)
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

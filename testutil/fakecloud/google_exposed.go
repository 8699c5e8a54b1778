package fakecloud

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

// Exposed is a Service of type LoadBalancer, an Ingress or a Gateway.
type Exposed struct {
	Resource, Name, Finalizer string
	// Stuck says that its controller never reacts to its deletion.
	Stuck bool

	prefix, uid string
	made        []string
	deleted     bool
}

// Expose adds an object to a cluster, with parts of a balancer that do not point at the cluster's nodes.
func (g *Google) Expose(prefix string, e Exposed) {
	g.mu.Lock()
	defer g.mu.Unlock()
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(prefix+e.Resource+e.Name)))
	e.prefix, e.uid = prefix, strings.Join([]string{sum[:8], sum[8:12], sum[12:16], sum[16:20], sum[20:32]}, "-")
	global, regional := "projects/"+Project+"/global/", "projects/"+Project+"/regions/"+Region+"/"
	e.made = []string{global + "forwardingRules/k8s2-fr-" + sum[:8], global + "urlMaps/k8s2-um-" + sum[:8]}
	if e.Resource == "services" {
		e.made = []string{regional + "addresses/a" + sum[:31], global + "httpHealthChecks/a" + sum[:31]}
	}
	for _, at := range e.made {
		g.put(at, object{})
	}
	g.exposed = append(g.exposed, &e)
}

// control plays the controllers for what Expose added to the cluster of these nodes. It returns nil for other requests.
func (g *Google) control(nodes []string, r *http.Request) (reply object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var items []any
	g.exposed = slices.DeleteFunc(g.exposed, func(e *Exposed) (gone bool) {
		switch {
		case !slices.ContainsFunc(nodes, func(node string) bool { return strings.Contains(node, e.prefix+"-") }):
		case r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, path.Join("/namespaces/default", e.Resource, e.Name)):
			e.deleted, reply = true, object{}
		case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/v1/"+e.Resource):
			meta := object{"namespace": "default", "name": e.Name, "uid": e.uid, "finalizers": []any{e.Finalizer}}
			if e.deleted {
				meta["deletionTimestamp"] = "2020-01-01T00:00:00Z"
			}
			if e.deleted && !e.Stuck { // one part for each look, so that only a caller who waits sees all go
				delete(g.objects, e.made[0])
				e.made = e.made[1:]
			}
			items = append(items, object{"metadata": meta, "spec": object{"type": "LoadBalancer"}})
			reply = object{"items": items}
		}
		return len(e.made) == 0
	})
	return reply
}

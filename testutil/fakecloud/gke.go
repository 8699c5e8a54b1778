package fakecloud

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
)

// Plane is a real control plane.
type Plane struct {
	Endpoint string // host:port
	CA       []byte
	Resize   func(nodes int)
}

type gkeCluster struct {
	current *operation // GKE runs one at a time
	server  *httptest.Server
}

func (g *Google) container(method, at string, body object) (object, *refusal) {
	parts := strings.Split(at, "/") // projects/P/locations/L/KIND/NAME/nodePools/POOL:setSize
	parent, cluster := path.Join(parts[:4]...), strings.TrimSuffix(path.Join(parts[:min(6, len(parts))]...), ":updateMaster")
	switch {
	case strings.HasSuffix(at, "/serverConfig"):
		return object{
			"defaultClusterVersion": "1.33.5-gke.1", "validMasterVersions": []any{"1.34.3-gke.2", "1.33.5-gke.1"},
			"channels": []any{object{"channel": "STABLE", "defaultVersion": "1.33.5-gke.1", "validVersions": []any{"1.33.5-gke.1"}}},
		}, nil
	case g.operations[at] != nil:
		g.operations[at].poll()
		return g.operations[at].gkeView(), nil
	case method == http.MethodGet && strings.HasSuffix(at, "/-/clusters"):
		var clusters []any
		for _, found := range g.matching("projects/" + parts[1] + "/locations/*/clusters/*") {
			clusters = append(clusters, g.objects[found])
		}
		return object{"clusters": clusters, "missingZones": g.missingZones}, nil
	case method == http.MethodPost && len(parts) == 5:
		return g.createCluster(parent, asObject(body["cluster"]))
	case g.objects[cluster] == nil:
		return nil, notFound(at)
	}
	state := g.clusters[cluster]
	if !state.current.done {
		if state.current.poll(); method != http.MethodGet {
			return nil, refuse(http.StatusBadRequest, "CLUSTER_ALREADY_HAS_OPERATION", "Cluster is running incompatible operation")
		}
	}
	switch {
	case g.objects[cluster] == nil:
		return nil, notFound(at)
	case method == http.MethodGet:
		return g.objects[cluster], nil
	case method == http.MethodDelete:
		state.current = g.begin(parent, "delete", cluster, func() *refusal {
			for _, pool := range g.objects[cluster].list("nodePools") {
				g.sizePool(cluster, pool, 0.0)
			}
			_ = state.server.Config.Close() // it must not wait for a handler that wants our lock
			delete(g.objects, cluster)
			return nil
		})
	case method == http.MethodPut || strings.HasSuffix(at, ":updateMaster"):
		return g.upgrade(parent, cluster, path.Base(at), body)
	default:
		state.current = g.begin(parent, "resize", cluster, func() *refusal {
			for _, pool := range g.objects[cluster].list("nodePools") {
				if pool.text("name")+":setSize" == path.Base(at) {
					g.sizePool(cluster, pool, body["nodeCount"])
					g.resizePlane(cluster)
					return nil
				}
			}
			return notFound(at)
		})
	}
	return state.current.gkeView(), nil
}

// Hide makes these zones unreachable: lists lack what is in them, and say so.
func (g *Google) Hide(zones ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.missingZones = zones
}

func (o *operation) gkeView() object {
	view := object{"name": o.view["name"], "status": o.computeView()["status"]}
	if no := o.failure; no != nil {
		view["error"] = object{"code": 8, "message": no.message}
		view["clusterConditions"] = []any{object{"code": no.code, "message": no.message}}
	}
	return view
}

func (g *Google) createCluster(parent string, o object) (object, *refusal) {
	at := parent + "/clusters/" + o.text("name")
	if no := g.admit(at, o); no != nil {
		return nil, no
	}
	if o.text("releaseChannel", "channel") == "UNSPECIFIED" {
		return nil, refuse(http.StatusBadRequest, "badRequest", "The channel UNSPECIFIED is deprecated")
	}
	version, disks := gkeVersion(o.text("initialClusterVersion")), 0.0
	for _, pool := range o.list("nodePools") {
		count, _ := pool["initialNodeCount"].(float64)
		size, _ := pool.at("config", "diskSizeGb").(float64)
		disks += count * cmp.Or(size, 100)
		pool["version"], asObject(pool["config"])["imageType"] = version, cmp.Or(pool.text("config", "imageType"), "COS_CONTAINERD")
	}
	if disks > ssdLimit {
		return nil, refuse(http.StatusForbidden, "forbidden",
			"Insufficient regional quota: request requires %v of SSD_TOTAL_GB, and the project has %d", disks, ssdLimit)
	}
	o["location"], o["status"], o["currentMasterVersion"] = path.Base(parent), "PROVISIONING", version
	g.put(at, o)
	state := &gkeCluster{server: g.simulatePlane(at)}
	g.clusters[at] = state
	state.current = g.begin(parent, "create", at, func() *refusal {
		if slices.ContainsFunc(o.texts("locations"), func(zone string) bool { return slices.Contains(g.exhausted, zone) }) {
			no := refuse(0, "GCE_STOCKOUT", "Try a different location")
			o["status"], o["conditions"] = "ERROR", []any{object{"code": no.code, "message": no.message}}
			return no
		}
		for _, pool := range o.list("nodePools") {
			g.sizePool(at, pool, pool["initialNodeCount"])
		}
		plane := g.Plane
		if g.resizePlane(at); plane == nil {
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: state.server.Certificate().Raw})
			plane = &Plane{Endpoint: state.server.Listener.Addr().String(), CA: ca}
		}
		o["status"], o["endpoint"] = "RUNNING", plane.Endpoint
		o["masterAuth"] = object{"clusterCaCertificate": base64.StdEncoding.EncodeToString(plane.CA)}
		// GKE often starts work of its own on a new cluster.
		state.current = g.begin(parent, "upgrade", at, func() *refusal { return nil })
		return nil
	})
	return state.current.gkeView(), nil
}

// gkeVersion resolves an alias. It is empty for a version that is not on offer.
func gkeVersion(alias string) string {
	for _, version := range []string{"1.33.5-gke.1", "1.34.3-gke.2"} {
		if strings.HasPrefix(version, alias) {
			return version
		}
	}
	return ""
}

// upgrade serves updateMaster, and the update of the pool that target names.
func (g *Google) upgrade(parent, cluster, target string, body object) (object, *refusal) {
	o := g.objects[cluster]
	changed, field, version := o, "currentMasterVersion", gkeVersion(body.text("masterVersion"))
	for _, pool := range o.list("nodePools") {
		if pool["name"] != target {
			continue
		}
		changed, field, version = pool, "version", o.text("currentMasterVersion")
		if body["imageType"] == nil || body["nodeVersion"] != "-" && gkeVersion(body.text("nodeVersion")) != version {
			return nil, refuse(http.StatusBadRequest, "badRequest", "A pool needs an image type, and the version of its master")
		}
	}
	if version == "" {
		return nil, refuse(http.StatusBadRequest, "badRequest", "Master version %q is unsupported", body["masterVersion"])
	}
	op := g.begin(parent, "update-"+field, cluster, func() *refusal {
		if field == "version" && slices.Contains(g.exhausted, changed.texts("locations")[0]) {
			return refuse(0, "GCE_STOCKOUT", "No room for a surge node")
		}
		changed[field] = version
		return nil
	})
	g.clusters[cluster].current = op
	return op.gkeView(), nil
}

func (g *Google) gkeNodes(cluster string) (names []string) {
	for _, at := range g.matching("projects/*/zones/*/instances/gke-" + path.Base(cluster) + "-*") {
		names = append(names, path.Base(at))
	}
	return names
}

func (g *Google) resizePlane(cluster string) {
	if g.Plane != nil {
		g.Plane.Resize(len(g.gkeNodes(cluster)))
	}
}

func (g *Google) sizePool(cluster string, pool object, size any) {
	count, _ := size.(float64)
	name := "gke-" + path.Base(cluster)
	stem := fmt.Sprintf("projects/%s/zones/%s/instances/%s-%s-", Project, pool.texts("locations")[0], name, pool["name"])
	have := g.matching(stem + "*")
	for _, at := range have[min(int(count), len(have)):] {
		g.remove(at)
	}
	for i := len(have); i < int(count); i++ {
		tags, _ := pool.at("config", "tags").([]any)
		g.put(fmt.Sprint(stem, i), object{
			"labels": pool.at("config", "resourceLabels"), "tags": object{"items": append(slices.Clone(tags), name+"-0a1b2c3d-node")},
			"networkInterfaces": []any{object{"subnetwork": g.objects[cluster]["subnetwork"]}},
		})
	}
}

// simulatePlane stands in when there is no Plane.
func (g *Google) simulatePlane(cluster string) *httptest.Server {
	api := newKubeAPI(&Simulation{control: g.control}, func() map[string]string {
		g.mu.Lock()
		defer g.mu.Unlock()
		versions := map[string]string{}
		for _, name := range g.gkeNodes(cluster) {
			for _, pool := range g.objects[cluster].list("nodePools") {
				if strings.Contains(name, "-"+pool.text("name")+"-") {
					versions[name] = "v" + pool.text("version")
				}
			}
		}
		return versions
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(g.Tokens(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		api.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	g.t.Cleanup(server.Close)
	return server
}

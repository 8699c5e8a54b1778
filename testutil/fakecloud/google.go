package fakecloud

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The places that a Google has. HostProject shares its network "shared".
const (
	Project     = "test-project"
	HostProject = "host-project"
	Region      = "us-central1"
)

// Google is Compute Engine, GKE and the token service.
type Google struct {
	front
	// KeyFile is a service account's key, whose token_uri is this server.
	KeyFile string
	// Plane, if set, is the control plane that GKE hands out. It should check tokens at URL/tokenreview.
	Plane *Plane
	// Observe, if set, is shown each call that succeeds, with its JSON and that of the reply.
	Observe func(r *http.Request, body, reply []byte)

	t          testing.TB
	guests     Guests
	objects    map[string]object // by path, from projects/ on
	operations map[string]*operation
	requests   map[string]*operation // by requestId
	tokens     []string
	metadata   map[string]object // of instances, kept apart since it would slow every listing
	clusters   map[string]*gkeCluster

	missingZones []string
	exposed      []*Exposed
}

// NewGoogle starts a fake on loopback.
func NewGoogle(t testing.TB, guests Guests) *Google {
	g := &Google{
		t: t, guests: guests, objects: map[string]object{}, clusters: map[string]*gkeCluster{},
		operations: map[string]*operation{}, requests: map[string]*operation{}, metadata: map[string]object{},
	}
	if simulation, ok := guests.(*Simulation); ok {
		simulation.control = g.control
	}
	g.listen(t, g.serve)
	for project, name := range map[string]string{Project: "default", HostProject: "shared"} {
		network, subnetwork := "projects/"+project+"/global/networks/"+name, "projects/"+project+"/regions/"+Region+"/subnetworks/"+name
		g.put(network, object{})
		g.put(subnetwork, object{"network": network})
	}
	g.KeyFile = filepath.Join(t.TempDir(), "key.json")
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err == nil {
		err = os.WriteFile(g.KeyFile, []byte(object{
			"type": "service_account", "client_email": "tests@" + Project + ".invalid", "token_uri": g.URL + "/token",
			"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		}.String()), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// Tokens returns the access tokens that are valid.
func (g *Google) Tokens() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.tokens)
}

// ExpireTokens ends every access token issued so far.
func (g *Google) ExpireTokens() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tokens = nil
}

func (g *Google) serve(w http.ResponseWriter, r *http.Request) {
	var body object
	data, err := io.ReadAll(r.Body)
	if err != nil { // the caller died in mid-sentence
		return
	}
	_ = json.Unmarshal(data, &body) // most calls have none
	fault := Serve
	if !strings.HasPrefix(r.URL.Path, "/token") {
		fault = g.fate(strings.TrimSpace(r.Method + " " + r.URL.Path + " " + body.text("name")))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var reply object
	var no *refusal
	switch fault {
	case Refuse:
		no = refuse(http.StatusForbidden, "forbidden", "injected refusal")
	case Throttle:
		no = refuse(http.StatusForbidden, "rateLimitExceeded", "injected throttling")
	default:
		if reply, no = g.route(r, body); fault == LoseReply {
			no = refuse(http.StatusServiceUnavailable, "backendError", "injected loss")
		}
	}
	w.Header().Set("Content-Type", "application/json")
	if no != nil {
		w.WriteHeader(no.status)
		reply = object{"error": object{
			"code": no.status, "message": no.message, "errors": []any{object{"reason": no.code, "message": no.message}},
		}}
	}
	if no == nil && g.Observe != nil {
		g.Observe(r, data, []byte(reply.String()))
	}
	fmt.Fprint(w, reply)
}

func (g *Google) route(r *http.Request, body object) (object, *refusal) {
	switch at := r.URL.Path; {
	case at == "/token":
		g.tokens = append(g.tokens, "ya29."+rand.Text())
		return object{"access_token": g.tokens[len(g.tokens)-1], "token_type": "Bearer", "expires_in": 3600}, nil
	case at == "/tokenreview":
		body["status"] = object{
			"authenticated": slices.Contains(g.tokens, body.text("spec", "token")),
			"user":          object{"username": "tests", "groups": []any{"system:masters"}},
		}
		return body, nil
	case !slices.Contains(g.tokens, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		return nil, refuse(http.StatusUnauthorized, "authError", "the token is not valid")
	case strings.HasSuffix(at, ":testIamPermissions"):
		return g.testPermissions(strings.TrimSuffix(at, ":testIamPermissions"), body)
	case at == "/compute/v1/projects/"+Project:
		quotas := g.quotas(map[string]int{"NETWORKS": 5, "FIREWALLS": 100, "CPUS_ALL_REGIONS": 32})
		return object{"defaultServiceAccount": DefaultAccount, "quotas": quotas}, nil
	case strings.HasPrefix(at, "/compute/v1/projects/"):
		return g.compute(r, strings.TrimPrefix(at, "/compute/v1/"), body)
	case strings.HasPrefix(at, "/v1/projects/"):
		return g.container(r.Method, strings.TrimPrefix(at, "/v1/"), body)
	}
	return nil, notFound(r.URL.Path)
}

func notFound(what string) *refusal {
	return refuse(http.StatusNotFound, "notFound", "The resource '%s' was not found", what)
}

func (g *Google) put(at string, o object) {
	o["name"], o["selfLink"] = path.Base(at), g.URL+"/compute/v1/"+at
	g.objects[at] = o
}

// matching returns the paths that fit a pattern, in order.
func (g *Google) matching(pattern string) (paths []string) {
	for at := range g.objects {
		if fits, _ := path.Match(pattern, at); fits {
			paths = append(paths, at)
		}
	}
	slices.Sort(paths)
	return paths
}

func (g *Google) Inventory() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.operations)) {
		g.operations[name].finish()
	}
	return slices.Sorted(maps.Keys(g.objects))
}

func (g *Google) Unmarked(text string) (paths []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, at := range slices.Sorted(maps.Keys(g.objects)) {
		o := g.objects[at]
		if !strings.Contains(object{"a": o["description"], "b": o["labels"], "c": o["resourceLabels"]}.String(), text) {
			paths = append(paths, at)
		}
	}
	return paths
}

func (g *Google) Admitted() map[string][]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	admitted := map[string][]string{}
	for _, at := range g.matching("projects/*/global/firewalls/*") {
		rule := g.objects[at]
		ranges := rule.texts("sourceRanges")
		if len(ranges) == 0 && rule["sourceTags"] == nil {
			ranges = []string{"0.0.0.0/0"}
		}
		for _, allowed := range rule.list("allowed") {
			if ports := cmp.Or(strings.Join(allowed.texts("ports"), ","), "all"); len(ranges) > 0 {
				admitted[ports] = append(admitted[ports], ranges...)
			}
		}
	}
	for _, at := range g.matching("projects/*/locations/*/clusters/*") { // 443 in truth
		config := asObject(g.objects[at].at("controlPlaneEndpointsConfig", "ipEndpointsConfig", "authorizedNetworksConfig"))
		if config["enabled"] != true {
			admitted["6443"] = append(admitted["6443"], "0.0.0.0/0")
		}
		for _, block := range config.list("cidrBlocks") {
			admitted["6443"] = append(admitted["6443"], block.text("cidrBlock"))
		}
	}
	return sorted(admitted)
}

// Object returns the JSON of the resource whose path ends in suffix.
func (g *Google) Object(suffix string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	for at, o := range g.objects {
		if strings.HasSuffix(at, suffix) {
			return o.String()
		}
	}
	return ""
}

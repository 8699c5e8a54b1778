package cloudtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
)

// discovery is Google's own description of an API, from which its clients are generated.
type discovery struct {
	BasePath   string
	Parameters map[string]struct{} // those of every method
	Schemas    map[string]*schema
	resource
}

type resource struct {
	Resources map[string]resource
	Methods   map[string]struct {
		HTTPMethod, FlatPath, APIVersion string
		Parameters                       map[string]struct{}
		Request, Response                *schema
	}
}

type schema struct {
	Ref                         string `json:"$ref"`
	Type                        string
	Enum                        []string
	Deprecated                  bool
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
}

// judge returns how a call differs from the description, if that has its method at all.
func (d discovery) judge(in resource, r *http.Request, body, reply []byte) (problems []string, known bool) {
	for _, m := range in.Methods {
		if m.HTTPMethod != r.Method || !fits(cmp.Or(d.BasePath, "/")+m.FlatPath, r.URL.Path) {
			continue
		}
		for name := range r.URL.Query() {
			_, common := d.Parameters[name]
			if _, own := m.Parameters[name]; !own && !common {
				problems = append(problems, "no parameter "+name)
			}
		}
		if version := r.Header.Get("X-Goog-Api-Version"); version != m.APIVersion {
			problems = append(problems, "the version is "+m.APIVersion+", not "+version)
		}
		var sent, received any
		_, _ = json.Unmarshal(body, &sent), json.Unmarshal(reply, &received) // most calls have no body
		return slices.Concat(problems, d.compare("request", m.Request, sent), d.compare("reply", m.Response, received)), true
	}
	for _, nested := range in.Resources {
		if problems, known := d.judge(nested, r, body, reply); known {
			return problems, true
		}
	}
	return nil, false
}

func fits(template, at string) bool {
	template, verb, _ := strings.Cut(template, ":")
	at, called, _ := strings.Cut(at, ":")
	return verb == called && slices.EqualFunc(strings.Split(template, "/"), strings.Split(at, "/"), func(want, got string) bool {
		return want == got || strings.HasPrefix(want, "{")
	})
}

func (d discovery) compare(at string, s *schema, value any) (problems []string) {
	if value == nil {
		return nil
	}
	if s == nil {
		return []string{at + " is no field"}
	}
	if s.Deprecated && strings.HasPrefix(at, "request") {
		return []string{at + " is deprecated"}
	}
	s, fitting := cmp.Or(d.Schemas[s.Ref], s), false
	switch value := value.(type) {
	case map[string]any:
		fitting = s.Type == "object"
		for key, field := range value {
			problems = append(problems, d.compare(at+"."+key, cmp.Or(s.Properties[key], s.AdditionalProperties), field)...)
		}
	case []any:
		fitting = s.Type == "array"
		for _, item := range value {
			problems = append(problems, d.compare(at+"[]", s.Items, item)...)
		}
	case string:
		fitting = s.Type == "string" && (s.Enum == nil || slices.Contains(s.Enum, value))
	case float64:
		fitting = s.Type == "integer" || s.Type == "number"
	case bool:
		fitting = s.Type == "boolean"
	}
	if !fitting {
		problems = append(problems, fmt.Sprintf("%s is %v, which is no valid %s", at, value, s.Type))
	}
	return problems
}

// A call could use a deprecated field, and our fake could send one that does not exist, so
// both sides of each call are held against Google's descriptions.
func TestCallsToGoogleFitItsDiscoveryDocuments(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	check(t, err)
	var apis []discovery
	for _, name := range []string{"compute", "container", "cloudresourcemanager", "iam"} {
		data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), name, "v1", name+"-api.json"))
		check(t, err)
		var api discovery
		check(t, json.Unmarshal(data, &api))
		apis = append(apis, api)
	}
	inEach(t, []string{"gce", "gke"}, func(t *testing.T, w *world) {
		found, calls := map[string]bool{}, 0
		w.google.Observe = func(r *http.Request, body, reply []byte) {
			if r.URL.Path == "/token" {
				return
			}
			calls++
			for _, api := range apis {
				if problems, known := api.judge(api.resource, r, body, reply); known {
					for _, problem := range problems {
						found[r.Method+" "+r.URL.Path+": "+problem] = true
					}
					return
				}
			}
			found["there is no "+r.Method+" "+r.URL.Path] = true
		}
		w.options["api-from"], w.options["nodeports-from"], w.spec.Version = "203.0.113.0/24", "203.0.113.0/24", "v1.33.4"
		if w.definition.Name == "gke" {
			w.options["release-channel"], w.options["pod-range"] = "regular", "pods"
			w.options["service-range"], w.options["cluster-version"] = "services", "1.33"
		}
		w.preflight(t, w.ref(t, "subject"), w.spec)
		ref, d := w.up(t, "subject"), w.deployer()
		check(t, d.(deployers.Resizer).Resize(bounded(t), ref, 1))
		check(t, w.upgrade(t, ref, "v1.34.3", false))
		disk, node := w.fake.Litter("kt-subject")
		check(t, d.(deployers.DiskManager).DetachDisk(bounded(t), ref, disk, node))
		if power, ok := d.(deployers.NodeStopper); ok {
			check(t, errors.Join(power.StopNode(bounded(t), ref, node), power.StartNode(bounded(t), ref, node)))
		}
		w.consoles(t, ref, "*")
		check(t, d.Down(bounded(t), ref))
		w.fake.Inventory() // it takes the lock that Observe ran under
		equal(t, "what does not fit", slices.Sorted(maps.Keys(found)), nil)
		equal(t, "calls were seen", calls > 50, true)
	})
}

package fakecloud

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

// operation takes effect when it has been polled twice, and not before.
type operation struct {
	view    object
	polls   int
	effect  func() *refusal
	done    bool
	failure *refusal
}

func (o *operation) poll() {
	if o.polls++; o.polls >= 2 {
		o.finish()
	}
}

func (o *operation) finish() {
	if !o.done {
		o.done, o.failure = true, o.effect()
	}
}

func (o *operation) computeView() object {
	view := maps.Clone(o.view)
	if view["status"] = "RUNNING"; o.done {
		view["status"] = "DONE"
	}
	if no := o.failure; no != nil {
		view["httpErrorStatusCode"], view["error"] = no.status, object{"errors": []any{object{"code": no.code, "message": no.message}}}
	}
	return view
}

var computePath = regexp.MustCompile(`^(projects/[^/]+/(?:global|aggregated|zones/[^/]+|regions/[^/]+))` +
	`(?:/([^/]+))?(?:/([^/]+))?(?:/([^/]+))?$`)

func (g *Google) compute(r *http.Request, at string, body object) (object, *refusal) {
	match := computePath.FindStringSubmatch(at)
	if match == nil {
		return nil, notFound(at)
	}
	scope, kind, name, verb := match[1], match[2], match[3], match[4]
	target, query := path.Join(scope, kind, name), r.URL.Query()
	if reply, no := g.catalogue(scope, kind, name, verb); reply != nil || no != nil {
		return reply, no
	}
	switch {
	case kind == "operations" && g.operations[target] != nil:
		g.operations[target].poll()
		return g.operations[target].computeView(), nil
	case r.Method == http.MethodGet && name == "":
		return g.list(scope, kind, query.Get("pageToken")), nil
	case g.requests[query.Get("requestId")] != nil:
		return g.requests[query.Get("requestId")].computeView(), nil
	case name != "" && g.objects[target] == nil:
		return nil, notFound(target)
	case verb == "serialPort":
		return object{"contents": g.guests.Console(name)}, nil
	case r.Method == http.MethodGet:
		view := g.view(target)
		if kind == "instances" {
			view["metadata"] = g.metadata[target]
		}
		return view, nil
	case verb == "setMetadata" && body["fingerprint"] != g.metadata[target]["fingerprint"]:
		return nil, refuse(http.StatusPreconditionFailed, "conditionNotMet",
			"Supplied fingerprint does not match current metadata fingerprint")
	}

	var effect func() *refusal
	switch {
	case r.Method == http.MethodDelete:
		if user := g.userOf(target); user != "" && kind != "networks" { // a network's refusal comes in its operation
			return nil, refuse(http.StatusBadRequest, "resourceInUseByAnotherResource", "%s is already being used by %s", target, user)
		}
		verb, effect = "delete", func() *refusal { return g.remove(target) }
	case r.Method == http.MethodPatch:
		verb, effect = "patch", func() *refusal { return g.act(target, "patch", body, "") }
	case name == "":
		target = path.Join(scope, kind, body.text("name"))
		if no := g.admit(target, body); no != nil {
			return nil, no
		}
		verb, effect = "insert", func() *refusal { return g.insert(target, body) }
	default:
		effect = func() *refusal { return g.act(target, verb, body, query.Get("deviceName")) }
	}
	op := g.begin(scope, verb, target, effect)
	if id := query.Get("requestId"); id != "" {
		g.requests[id] = op
	}
	return op.computeView(), nil
}

// catalogue answers for what Google itself provides.
func (g *Google) catalogue(scope, kind, name, verb string) (object, *refusal) {
	project := strings.Split(scope, "/")[1]
	switch {
	case kind == "images" && project == "ubuntu-os-cloud" && strings.HasPrefix(path.Base(name+"/"+verb), "ubuntu-"):
		return object{"name": "ubuntu-2404-v1"}, nil
	case project != Project && project != HostProject:
		return nil, notFound("projects/" + project)
	case kind == "" && path.Base(scope) == Region:
		return object{"zones": []any{Region + "-f", Region + "-a", Region + "-c", Region + "-b"},
			"quotas": g.quotas(map[string]int{"CPUS": 24, "INSTANCES": 24, "IN_USE_ADDRESSES": 8, "SSD_TOTAL_GB": ssdLimit})}, nil
	case kind == "machineTypes" && strings.HasPrefix(name, "e2-"):
		return object{"name": name, "guestCpus": 2}, nil
	case kind == "":
		return nil, notFound(scope)
	}
	return nil, nil
}

// begin names an operation after what it does, so that each run makes the same calls.
func (g *Google) begin(scope, verb, target string, effect func() *refusal) *operation {
	name := fmt.Sprintf("%s-%s-%s", verb, kindOf(target), path.Base(target))
	at := scope + "/operations/" + name
	if earlier := g.operations[at]; earlier != nil {
		earlier.finish()
	}
	op := &operation{effect: effect, view: object{
		"name": name, "operationType": verb, "targetLink": target, "selfLink": g.URL + "/compute/v1/" + at,
	}}
	if parts := strings.Split(scope, "/"); len(parts) == 4 {
		op.view[strings.TrimSuffix(parts[2], "s")] = scope
	}
	g.operations[at] = op
	return op
}

func (g *Google) list(scope, kind, token string) object {
	project, aggregated := strings.CutSuffix(scope, "/aggregated")
	paths, view := g.matching(scope+"/"+kind+"/*"), g.view
	if aggregated {
		paths = append(g.matching(project+"/global/"+kind+"/*"), g.matching(project+"/*/*/"+kind+"/*")...)
	}
	if kind == "operations" { // as if filtered for the unfinished
		view = func(at string) object { return g.operations[at].computeView() }
		for at, op := range g.operations {
			if !op.done && strings.HasPrefix(at, project+"/") && !strings.Contains(at, "/locations/") {
				paths = append(paths, at)
			}
		}
	}
	var unreachable []any
	for _, zone := range g.missingZones {
		unreachable = append(unreachable, "zones/"+zone)
		paths = slices.DeleteFunc(paths, func(at string) bool { return strings.Contains(at, "/zones/"+zone+"/") })
	}
	slices.Sort(paths)
	paths, next := page(paths, token)
	var flat []any
	scoped := object{"zones/empty": object{"warning": object{"code": "NO_RESULTS_ON_PAGE"}}}
	for _, at := range paths {
		key := strings.TrimPrefix(path.Dir(path.Dir(at)), project+"/")
		earlier, _ := scoped.at(key, kind).([]any)
		flat, scoped[key] = append(flat, view(at)), object{kind: append(earlier, view(at))}
	}
	if aggregated {
		return object{"items": scoped, "unreachables": unreachable, "nextPageToken": next}
	}
	return object{"items": flat, "nextPageToken": next}
}

// view adds the fields that follow from other resources.
func (g *Google) view(at string) object {
	view := maps.Clone(g.objects[at])
	switch kindOf(at) {
	case "disks":
		if user := g.userOf(at); user != "" {
			view["users"] = []any{user}
		}
	case "networks":
		view["subnetworks"] = slices.DeleteFunc(g.matching("projects/*/regions/*/subnetworks/*"), func(sub string) bool {
			return g.objects[sub]["network"] != at
		})
	}
	return view
}

func (g *Google) userOf(target string) string {
	for at, o := range g.objects {
		if slices.Contains(references(o), target) || o["IPAddress"] != nil && o["IPAddress"] == g.objects[target]["address"] {
			return at
		}
	}
	return ""
}

var (
	validName  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	validLabel = regexp.MustCompile(`^[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}$`)
)

func (g *Google) admit(target string, body object) *refusal {
	if g.objects[target] != nil {
		return refuse(http.StatusConflict, "alreadyExists", "The resource '%s' already exists", target)
	}
	if !validName.MatchString(path.Base(target)) {
		return refuse(http.StatusBadRequest, "invalid", "Invalid name in %s", target)
	}
	for key, value := range asObject(body["labels"]) {
		if label := fmt.Sprint(key, "=", value); !validLabel.MatchString(label) {
			return refuse(http.StatusBadRequest, "invalid", "Invalid label %s", label)
		}
	}
	if strings.Contains(target, "/networks/") && body["autoCreateSubnetworks"] == nil {
		return refuse(http.StatusBadRequest, "invalid", "Legacy networks can no longer be created")
	}
	if no := admitSchedule(body); no != nil {
		return no
	}
	for _, needed := range references(body) {
		if g.objects[needed] == nil {
			return notFound(needed)
		}
	}
	return nil
}

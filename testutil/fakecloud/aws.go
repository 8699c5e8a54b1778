package fakecloud

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// The credentials that an AWS accepts. OtherAccessKey belongs to another account.
const (
	AccessKey      = "AKIAFAKECLOUD"
	OtherAccessKey = "AKIAOTHERACCOUNT"
	SecretKey      = "the-secret-key-of-the-fake"
)

const (
	ec2Version   = "2016-11-15"
	elbv2Version = "2015-12-01"
)

// AWS is EC2, both kinds of load balancing, IAM and STS. It has the zones a to d in every region.
type AWS struct {
	front
	guests Guests
	things map[string]*thing // by kind/ID
	serial int
}

// thing is a resource of any kind.
type thing struct {
	kind, id, vpc string
	state         string
	tags          map[string]string
	// needs holds the keys of what cannot be deleted before this.
	needs []string
	// made is the call that created it, and attrs what has changed since.
	made  url.Values
	attrs map[string]string
	rules []rule // of a security group
	// seen is false until the first look, which misses it: AWS's reads lag its writes.
	seen bool
}

type rule struct{ protocol, from, to, cidr string }

func (t *thing) key() string { return t.kind + "/" + t.id }

// NewAWS starts a fake on loopback.
func NewAWS(t testing.TB, guests Guests) *AWS {
	a := &AWS{guests: guests, things: map[string]*thing{}}
	a.listen(t, a.serve)
	return a
}

// request is a call's form, with the region and the key that signed it.
type request struct {
	url.Values
	region, key string
}

func (a *AWS) serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.Header.Get("X-Amz-Target"), "ServiceQuotasV20190624.") {
		a.quota(w, r)
		return
	}
	if r.ParseForm() != nil { // the caller died in mid-sentence
		return
	}
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	signed := append(strings.Split(scope+r.Form.Get("X-Amz-Credential"), "/"), "", "")
	call := request{Values: r.Form, key: signed[0], region: signed[2]}
	action, name := call.Get("Action"), call.Get("Action")
	if call.Get("Version") == elbv2Version {
		name += "V2"
	}
	fault := a.fate(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	var body string
	var no *refusal
	switch {
	case fault == Refuse:
		no = refuse(http.StatusForbidden, "UnauthorizedOperation", "injected refusal")
	case fault == Throttle:
		no = refuse(http.StatusServiceUnavailable, "RequestLimitExceeded", "injected throttling")
	case call.key != AccessKey && call.key != OtherAccessKey:
		no = refuse(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid")
	case call.Get("DryRun") == "true":
		no = a.dryRun(action)
	case call.Get("Version") == ec2Version:
		body, no = a.ec2(action, call)
	default:
		body, no = a.query(name, call)
		body = xml(action+"Result", body)
	}
	if fault == LoseReply {
		no = refuse(http.StatusInternalServerError, "InternalError", "injected loss")
	}
	if no == nil {
		fmt.Fprint(w, xml(action+"Response", body))
		return
	}
	w.WriteHeader(no.status)
	if detail := xml("Error", fields("Code", no.code, "Message", no.message)); call.Get("Version") == ec2Version {
		fmt.Fprint(w, xml("Response", xml("Errors", detail)))
	} else {
		fmt.Fprint(w, xml("ErrorResponse", detail))
	}
}

func xml(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

// fields returns an element for each pair of name and text, unless the text is empty.
func fields(pairs ...string) (elements string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			elements += xml(pairs[i], html.EscapeString(pairs[i+1]))
		}
	}
	return elements
}

// numbered returns the values of a list parameter, whose pattern holds a %d.
func (r request) numbered(pattern string) (values []string) {
	for i := 1; r.Has(fmt.Sprintf(pattern, i)); i++ {
		values = append(values, r.Get(fmt.Sprintf(pattern, i)))
	}
	return values
}

func (r request) tags(list string) map[string]string {
	tags := map[string]string{}
	for i, key := range r.numbered(list + ".%d.Key") {
		tags[key] = r.Get(fmt.Sprintf("%s.%d.Value", list, i+1))
	}
	return tags
}

// add creates a thing. An empty id gets a new one.
func (a *AWS) add(kind, id, vpc string, tags map[string]string, made url.Values, needs ...string) *thing {
	if a.serial++; id == "" {
		id = fmt.Sprintf("%s-%08x", kind, a.serial)
	}
	if vpc != "" {
		needs = append(needs, "vpc/"+vpc)
	}
	t := &thing{kind: kind, id: id, vpc: vpc, tags: tags, made: made, needs: needs, attrs: map[string]string{}}
	a.things[t.key()] = t
	return t
}

// find looks a thing up as a call that names it would.
func (a *AWS) find(kind, id string) (*thing, *refusal) {
	if t := a.things[kind+"/"+id]; t != nil && t.visible() {
		return t, nil
	}
	code := map[string]string{
		"vpc": "InvalidVpcID.NotFound", "subnet": "InvalidSubnetID.NotFound", "sg": "InvalidGroup.NotFound",
		"igw": "InvalidInternetGatewayID.NotFound", "i": "InvalidInstanceID.NotFound", "vol": "InvalidVolume.NotFound",
		"eni": "InvalidNetworkInterfaceID.NotFound", "elb": "LoadBalancerNotFound", "nlb": "LoadBalancerNotFound",
		"targets": "TargetGroupNotFound", "role": "NoSuchEntity", "profile": "NoSuchEntity",
	}[kind]
	return nil, refuse(http.StatusBadRequest, code, "%s %s does not exist", kind, id)
}

func (t *thing) visible() bool {
	was := t.seen
	t.seen = true
	return was
}

func (a *AWS) all(kind string) (things []*thing) {
	for _, key := range slices.Sorted(maps.Keys(a.things)) {
		if a.things[key].kind == kind {
			things = append(things, a.things[key])
		}
	}
	return things
}

// listed returns one page of a kind.
func (a *AWS) listed(kind, token string, keep func(*thing) bool) (things []*thing, next string) {
	var keys []string
	for _, t := range a.all(kind) {
		if keep(t) && t.visible() {
			keys = append(keys, t.key())
		}
	}
	keys, next = page(keys, token)
	for _, key := range keys {
		things = append(things, a.things[key])
	}
	return things, next
}

// drop deletes a thing, or refuses with the code inUse.
func (a *AWS) drop(kind, id, inUse string) (string, *refusal) {
	t, no := a.find(kind, id)
	if no != nil {
		return "", no
	}
	for key, user := range a.things {
		if slices.Contains(user.needs, t.key()) {
			if user.state == "lingering" { // time passes
				delete(a.things, key)
			}
			return "", refuse(http.StatusBadRequest, inUse, "%s has a dependent object: %s", id, key)
		}
	}
	delete(a.things, t.key())
	return "", nil
}

func (t *thing) release(key string) bool {
	had := slices.Contains(t.needs, key)
	t.needs = slices.DeleteFunc(t.needs, func(other string) bool { return other == key })
	return had
}

func (a *AWS) Inventory() (keys []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.all("i") {
		if a.advance(t); t.state == "terminated" {
			delete(a.things, t.key())
		}
	}
	for _, t := range a.things {
		t.seen = true
	}
	return slices.Sorted(maps.Keys(a.things))
}

func (a *AWS) Unmarked(text string) (keys []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(a.things)) {
		if !strings.Contains(fmt.Sprint(a.things[key].tags), text) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (a *AWS) Admitted() map[string][]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	admitted := map[string][]string{}
	for _, group := range a.all("sg") {
		for _, r := range group.rules {
			ports := cmp.Or(strings.Join(slices.Compact([]string{r.from, r.to}), "-"), "all")
			admitted[ports] = append(admitted[ports], r.cidr)
		}
	}
	return sorted(admitted)
}

// Litter tags things as cloud-provider-aws does, with the cluster's tag only.
func (a *AWS) Litter(prefix string) (disk, node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	owned := map[string]string{"kubernetes.io/cluster/" + prefix: "owned"}
	isFirstNode := func(t *thing) bool { return t.tags["Name"] == prefix+"-node-1" && t.state != "terminated" }
	instance := a.all("i")[slices.IndexFunc(a.all("i"), isFirstNode)]
	subnet := "subnet/" + instance.made.Get("NetworkInterface.1.SubnetId")
	nodes := a.things["sg/"+instance.made.Get("NetworkInterface.1.SecurityGroupId.1")]
	group := a.add("sg", "", instance.vpc, owned, nil)
	nodes.needs = append(nodes.needs, group.key())
	a.add("elb", "", instance.vpc, owned, nil, subnet, group.key())
	targets := a.add("targets", "", instance.vpc, owned, nil)
	targets.needs = nil // a target group does not keep its VPC
	a.add("nlb", "", instance.vpc, owned, nil, subnet, targets.key())
	a.add("eni", "", instance.vpc, nil, nil, subnet).state = "available"
	volume := a.add("vol", "", "", a.things["vol/"+instance.attrs["root"]].tags, nil)
	instance.needs = append(instance.needs, volume.key())
	for _, t := range a.things {
		t.seen = true
	}
	return volume.id, instance.tags["Name"]
}

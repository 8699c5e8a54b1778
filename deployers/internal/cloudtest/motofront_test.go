//go:build moto

package cloudtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// motoFront passes every call to moto, which checks its signature and its caller's
// policy. Since moto runs no machines, the front boots simulated ones, and puts their
// address in place of the made-up name of the API's balancer.
type motoFront struct {
	URL string

	t      *testing.T
	moto   string
	guests *fakecloud.Simulation
	boots  sync.WaitGroup

	mu      sync.Mutex
	address string
	names   map[string]string // by instance ID
	members []string
	// judge, if set, can refuse a call before moto sees it.
	judge func(r *http.Request, form url.Values) error
}

// newMotoWorld returns an aws deployer whose account is an empty moto, with the rights of user-policy.json.
func newMotoWorld(t *testing.T) (*world, *motoFront) {
	w := newWorld(t, "aws")
	f := &motoFront{t: t, moto: os.Getenv("MOTO_URL"), guests: w.guests, names: map[string]string{}}
	if f.moto == "" {
		t.Fatal("MOTO_URL is not set; run this under hack/moto/run")
	}
	f.control("reset", "")
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	t.Cleanup(f.boots.Wait)
	f.URL = server.URL
	w.options = deployers.Options{"endpoint": f.URL, "poll-interval": "50ms", "image-project": "amazon", "image-family": "amzn2-*"}
	policy, err := os.ReadFile("../../aws/user-policy.json")
	check(t, err)
	id, secret := f.newUser("kubetest", string(policy))
	t.Setenv("AWS_ACCESS_KEY_ID", id)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	return w, f
}

// newUser returns a key for the actions of a policy. moto can judge neither its resources nor its conditions.
func (f *motoFront) newUser(name, document string) (id, secret string) {
	policy, err := fakecloud.ParsePolicy(document)
	check(f.t, err)
	var actions []string
	for _, statement := range policy.Statement {
		actions = append(actions, statement.Action...)
	}
	list, err := json.Marshal(actions)
	check(f.t, err)
	f.ask("iam", "Action=CreateUser&UserName="+name)
	f.ask("iam", "Action=PutUserPolicy&PolicyName=p&UserName="+name+"&PolicyDocument="+
		url.QueryEscape(fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Resource": "*", "Action": %s}]}`, list)))
	key := f.ask("iam", "Action=CreateAccessKey&UserName="+name)
	return element(key, "AccessKeyId"), element(key, "SecretAccessKey")
}

func (f *motoFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	if r.Method == http.MethodGet { // moto cannot tell the service of a signed URL
		fmt.Fprint(w, f.askLocked("ec2", r.URL.RawQuery))
		return
	}
	if f.judge != nil {
		if err := f.judge(r, form); err != nil {
			if !form.Has("DryRun") { // the disk driver probes for limits that way, and must do without an answer
				f.t.Error(err)
			}
			http.Error(w, "<Response><Errors><Error><Code>UnauthorizedOperation</Code></Error></Errors></Response>", http.StatusForbidden)
			return
		}
	}
	f.control("reset-auth", "0")
	status, reply := f.send(r.URL.RequestURI(), r.Host, r.Header, string(body))
	f.control("reset-auth", "inf")
	switch status {
	case http.StatusOK:
		reply = f.follow(form, reply)
	case http.StatusForbidden, http.StatusUnauthorized:
		f.t.Errorf("moto refused %s: %s", form.Get("Action"), reply)
	}
	w.WriteHeader(status)
	fmt.Fprint(w, reply)
}

func (f *motoFront) send(path, host string, header http.Header, body string) (status int, reply string) {
	req, _ := http.NewRequest(http.MethodPost, f.moto+path, strings.NewReader(body))
	req.Host, req.Header = host, header
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return http.StatusBadGateway, err.Error()
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

// control calls moto's own API.
func (f *motoFront) control(verb, body string) {
	if status, reply := f.send("/moto-api/"+verb, "", http.Header{"Content-Type": {"text/plain"}}, body); status != http.StatusOK {
		f.t.Errorf("%s: %d %s", verb, status, reply)
	}
}

// ask makes a call without our client, and with every right.
func (f *motoFront) ask(service, form string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.askLocked(service, form)
}

func (f *motoFront) askLocked(service, form string) string {
	status, reply := f.send("/", "", http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=" + fakecloud.AccessKey + "/20300101/us-east-1/" + service +
			"/aws4_request, SignedHeaders=host, Signature=0"},
	}, form)
	if status != http.StatusOK {
		f.t.Errorf("%s: %d %s", form, status, reply)
	}
	return reply
}

func (f *motoFront) follow(form url.Values, reply string) string {
	name := f.names[form.Get("InstanceId.1")+form.Get("Instances.member.1.InstanceId")]
	ours := strings.HasPrefix(form.Get("LoadBalancerName"), "kt-")
	switch action := form.Get("Action"); {
	case action == "CreateLoadBalancer" && ours:
		f.address, f.members = f.guests.Open(), nil
		return strings.Replace(reply, element(reply, "DNSName"), f.address, 1)
	case action == "CreateLoadBalancer" && form.Has("LoadBalancerName"):
		// AWS gives a new classic balancer a health check, and the controller counts on that. moto gives none.
		f.askLocked("elasticloadbalancing", "Version=2012-06-01&Action=ConfigureHealthCheck&HealthCheck.Target=TCP:80"+
			"&HealthCheck.Interval=30&HealthCheck.Timeout=5"+
			"&HealthCheck.HealthyThreshold=10&HealthCheck.UnhealthyThreshold=2&LoadBalancerName="+form.Get("LoadBalancerName"))
	case action == "RegisterInstancesWithLoadBalancer" && ours:
		f.members = append(f.members, name)
		f.guests.Route(f.address, f.members)
	case action == "RunInstances":
		id, name := element(reply, "instanceId"), form.Get("TagSpecification.1.Tag.1.Value")
		f.names[id] = name
		// AWS reports the groups of an instance's interface as the instance's. moto does not.
		f.askLocked("ec2", "Action=ModifyInstanceAttribute&InstanceId="+id+"&GroupId.1="+form.Get("NetworkInterface.1.SecurityGroupId.1"))
		userData, _ := base64.StdEncoding.DecodeString(form.Get("UserData"))
		f.boots.Go(func() { f.guests.Boot(name, id, f.unseal(string(userData))) })
	case action == "TerminateInstances":
		f.guests.Halt(name)
	}
	return reply
}

// unseal runs the part of a replica's user data that fetches its key and decrypts its script, and nothing else of it.
func (f *motoFront) unseal(userData string) string {
	part := regexp.MustCompile(`(?s)\nfor _ in .*\nSEALED\n\)\n`).FindString(userData)
	if part == "" {
		return userData
	}
	script, err := exec.Command("bash", "-eo", "pipefail", "-c", part+`echo "$script"`).Output()
	if err != nil {
		f.t.Errorf("unseal: %v", err)
	}
	return string(script)
}

// element returns the text of the first XML element of a name.
func element(document, name string) string {
	_, text, _ := strings.Cut(document, "<"+name+">")
	text, _, _ = strings.Cut(text, "<")
	return html.UnescapeString(text)
}

func (w *world) list(t *testing.T) []string {
	t.Helper()
	lines, err := w.deployer().(deployers.ResourceLister).ListResources(bounded(t), w.ref(t, "subject"))
	check(t, err)
	return lines
}

// kindsSince counts, by kind, what exists and is not among before.
func (w *world) kindsSince(t *testing.T, before []string) map[string]int {
	kinds := map[string]int{}
	for _, line := range w.list(t) {
		if !slices.Contains(before, line) {
			kinds[strings.Fields(line)[0]]++
		}
	}
	return kinds
}

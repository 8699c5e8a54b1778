//go:build moto

package cloudtest

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// motoFront passes every call to moto unchanged. Since moto runs no machines, it
// boots simulated ones, and puts their address in place of the balancer's made-up name.
type motoFront struct {
	moto    string
	guests  *fakecloud.Simulation
	mu      sync.Mutex
	address string
	names   map[string]string // by instance ID
	members []string
}

func (f *motoFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	forward, _ := http.NewRequest(r.Method, f.moto+r.URL.RequestURI(), bytes.NewReader(body))
	forward.Header = r.Header
	resp, err := http.DefaultClient.Do(forward)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body)
	if resp.StatusCode == http.StatusOK {
		reply = f.follow(form, reply)
	}
	w.WriteHeader(resp.StatusCode)
	_, _ = w.Write(reply)
}

func (f *motoFront) follow(form url.Values, reply []byte) []byte {
	name := f.names[form.Get("InstanceId.1")+form.Get("Instances.member.1.InstanceId")]
	switch form.Get("Action") {
	case "CreateLoadBalancer":
		if form.Has("LoadBalancerName") {
			f.address, f.members = f.guests.Open(), nil
			return regexp.MustCompile(`<DNSName>[^<]*`).ReplaceAll(reply, []byte("<DNSName>"+f.address))
		}
	case "RunInstances":
		script, _ := base64.StdEncoding.DecodeString(form.Get("UserData"))
		id := string(regexp.MustCompile(`<instanceId>([^<]*)`).FindSubmatch(reply)[1])
		f.names[id] = string(regexp.MustCompile(`(?m)^node=(.*)`).FindSubmatch(script)[1])
		f.guests.Boot(f.names[id], id, string(script))
	case "TerminateInstances":
		f.guests.Halt(name)
	case "RegisterInstancesWithLoadBalancer":
		f.members = append(f.members, name)
		f.guests.Route(f.address, f.members)
	}
	return reply
}

func TestAWSAgainstMoto(t *testing.T) {
	moto := os.Getenv("MOTO_URL")
	if moto == "" {
		t.Fatal("MOTO_URL is not set; run this under hack/moto/run")
	}
	w := newWorld(t, "aws")
	front := &motoFront{moto: moto, guests: w.guests, names: map[string]string{}}
	server := httptest.NewServer(front)
	defer server.Close()
	w.options = deployers.Options{
		"endpoint": server.URL, "poll-interval": "100ms", "image-project": "amazon", "image-family": "amzn2-*", "ssh-from": "203.0.113.7/32",
	}
	d := w.deployer()
	list := func() []string {
		lines, err := d.(deployers.ResourceLister).ListResources(bounded(t), w.ref(t, "subject"))
		check(t, err)
		return lines
	}
	for _, c := range d.(deployers.Preflighter).Preflight(bounded(t), w.ref(t, "subject"), w.spec) {
		if c.Failed {
			t.Fatalf("%+v", c)
		}
	}
	empty := list()
	bystander := w.up(t, "subject2")
	before := list()
	ref := w.up(t, "subject")
	kinds := map[string]int{}
	for _, line := range slices.DeleteFunc(list(), func(line string) bool { return slices.Contains(before, line) }) {
		kinds[strings.Fields(line)[0]]++
	}
	equal(t, "what Up made", kinds, map[string]int{
		"vpc": 1, "subnet": 3, "internet-gateway": 1, "security-group": 2, "classic-balancer": 1, "role": 1, "instance-profile": 1, "instance": 3, "volume": 3,
	})

	check(t, d.(deployers.Resizer).Resize(bounded(t), ref, 1))
	added, err := d.(deployers.Replicator).AddReplica(bounded(t), ref, w.zones[1])
	check(t, err)
	check(t, d.(deployers.Replicator).RemoveReplica(bounded(t), ref, "kt-subject-control-1"))
	replicas, err := d.(deployers.Replicator).Replicas(bounded(t), ref)
	check(t, err)
	equal(t, "replicas", replicas, []control.Replica{added})
	check(t, d.(deployers.NodeStopper).StopNode(bounded(t), ref, "kt-subject-node-1"))
	check(t, d.(deployers.NodeStopper).StartNode(bounded(t), ref, "kt-subject-node-1"))
	equal(t, "consoles", len(w.consoles(t, ref, "*")), 2)

	volume := litterMoto(t, moto, "kt-subject-node-1")
	disk, err := d.(deployers.DiskManager).Disk(bounded(t), ref, volume)
	check(t, err)
	equal(t, "the disk", disk, control.Disk{Exists: true, AttachedTo: []string{"kt-subject-node-1"}})
	for range 2 {
		check(t, d.(deployers.DiskManager).DetachDisk(bounded(t), ref, volume, "kt-subject-node-1"))
	}

	found, err := d.(deployers.Finder).Find(bounded(t), ref.Options)
	check(t, err)
	if len(found) != 2 || found[0].ID != ref.ID || !found[0].Expires.Equal(time.Unix(2e9, 0)) {
		t.Fatalf("found %+v", found)
	}
	check(t, d.Down(bounded(t), found[0]))
	equal(t, "after Down", list(), before)
	check(t, d.Down(bounded(t), bystander))
	equal(t, "after both", list(), empty)
}

// litterMoto makes what a cluster's controllers would, and returns the ID of a volume that is attached to node.
func litterMoto(t *testing.T, moto, node string) string {
	instance := askMoto(t, moto, "ec2", "Action=DescribeInstances&Filter.1.Name=tag:Name&Filter.1.Value.1="+node)
	id, vpc := element(instance, "instanceId"), element(instance, "vpcId")
	volume := element(askMoto(t, moto, "ec2", "Action=CreateVolume&Size=1&AvailabilityZone="+element(instance, "availabilityZone")+
		"&TagSpecification.1.ResourceType=volume&TagSpecification.1.Tag.1.Key=kubetest-id&TagSpecification.1.Tag.1.Value=subject"), "volumeId")
	askMoto(t, moto, "ec2", "Action=AttachVolume&Device=/dev/xvdb&VolumeId="+volume+"&InstanceId="+id)
	group := element(askMoto(t, moto, "ec2", "Action=CreateSecurityGroup&GroupName=k8s-elb-a1&GroupDescription=a+Service&VpcId="+vpc), "groupId")
	nodes := element(askMoto(t, moto, "ec2", "Action=DescribeSecurityGroups&Filter.1.Name=group-name&Filter.1.Value.1=kt-subject-nodes"), "groupId")
	askMoto(t, moto, "ec2", "Action=AuthorizeSecurityGroupIngress&GroupId="+nodes+"&IpPermissions.1.IpProtocol=-1&IpPermissions.1.Groups.1.GroupId="+group)
	askMoto(t, moto, "elasticloadbalancing", "Version=2015-12-01&Action=CreateLoadBalancer&Name=a2&Type=network&Subnets.member.1="+element(instance, "subnetId"))
	askMoto(t, moto, "elasticloadbalancing", "Version=2015-12-01&Action=CreateTargetGroup&Name=k8s-a2&Protocol=TCP&Port=30000&VpcId="+vpc)
	return volume
}

// askMoto makes a call without our client. moto reads the service from the signature, and checks no more of it.
func askMoto(t *testing.T, moto, service, form string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(bounded(t), http.MethodPost, moto, strings.NewReader(form))
	check(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+fakecloud.AccessKey+"/20300101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Errorf("%s: %s %s (%v)", form, resp.Status, reply, err)
	}
	return string(reply)
}

// element returns the text of the first XML element of a name.
func element(document, name string) string {
	_, text, _ := strings.Cut(document, "<"+name+">")
	text, _, _ = strings.Cut(text, "<")
	return text
}

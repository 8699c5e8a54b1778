//go:build moto

package cloudtest

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// replica runs programs as the cluster's first replica would: with its metadata service, and its role.
type replica struct {
	t      *testing.T
	front  *motoFront
	policy fakecloud.Policy
	env    []string
	ended  chan string // the name of a program that ended by itself
}

func newReplica(t *testing.T, w *world, front *motoFront) *replica {
	r := &replica{t: t, front: front, ended: make(chan string, 2)}
	rolePolicy := front.ask("iam", "Action=GetRolePolicy&RoleName=kt-subject&PolicyName=kt-subject")
	document, err := url.PathUnescape(element(rolePolicy, "PolicyDocument"))
	check(t, err)
	r.policy, err = fakecloud.ParsePolicy(document)
	check(t, err)
	key, secret := front.newUser("replica", document)
	self := r.instance("kt-subject-control-1")
	answers := map[string]string{
		"/latest/api/token":                           "token",
		"/latest/meta-data/instance-id":               element(self, "instanceId"),
		"/latest/dynamic/instance-identity/document":  `{"region": "us-east-1"}`,
		"/latest/meta-data/iam/security-credentials/": "role",
		"/latest/meta-data/iam/security-credentials/role": fmt.Sprintf(
			`{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": %q}`,
			key, secret, w.expires.Format(time.RFC3339)),
	}
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		if answers[req.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answers[req.URL.Path])
	}))
	t.Cleanup(metadata.Close)
	r.env = []string{
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + metadata.URL, "AWS_ENDPOINT_URL=" + front.URL, "HTTPS_PROXY=" + os.Getenv("HTTPS_PROXY"),
	}
	front.mu.Lock()
	defer front.mu.Unlock()
	front.judge = func(req *http.Request, form url.Values) error {
		if _, scope, ours := strings.Cut(req.Header.Get("Authorization"), "Credential="+key+"/"); ours {
			parts := strings.Split(scope, "/")
			return r.judge(parts[1], parts[2], form)
		}
		return nil
	}
	return r
}

func (r *replica) instance(name string) string {
	return r.front.ask("ec2", "Action=DescribeInstances&Filter.1.Name=tag:Name&Filter.1.Value.1="+name)
}

// start runs a container's command line, with more flags after it.
func (r *replica) start(container corev1.Container, flags ...string) (stop func()) {
	argv := slices.Concat(container.Command, container.Args, flags)
	if len(container.Command) == 0 { // an image's entry point has its name
		name, _, _ := strings.Cut(path.Base(container.Image), ":")
		argv = slices.Insert(argv, 0, name)
	}
	var log bytes.Buffer
	cmd := exec.Command(filepath.Join(os.Getenv("MOTO_CONTROLLERS"), path.Base(argv[0])), argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Clone(r.env), &log, &log
	for _, v := range container.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	check(r.t, cmd.Start())
	var stopping atomic.Bool
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if err := cmd.Wait(); !stopping.Load() {
			r.ended <- fmt.Sprint(argv[0], ": ", err)
		}
	})
	stop = func() {
		stopping.Store(true)
		_ = cmd.Process.Kill() // it may have ended
		waiting.Wait()
	}
	r.t.Cleanup(func() {
		if stop(); r.t.Failed() {
			r.t.Logf("%s:\n%s", argv[0], &log)
		}
	})
	return stop
}

// await gives up as soon as a program ends or a call is refused.
func (r *replica) await(what string, done func() bool) {
	r.t.Helper()
	err := wait.PollUntilContextCancel(bounded(r.t), 100*time.Millisecond, true, func(context.Context) (bool, error) {
		if len(r.ended) > 0 {
			return false, errors.New(<-r.ended)
		}
		if r.t.Failed() {
			return false, errors.New("the test has failed")
		}
		return done(), nil
	})
	if err != nil {
		r.t.Fatalf("wait for %s: %v", what, err)
	}
}

// judge applies the policy's resources and conditions, which moto cannot, to each resource that a call names or creates.
func (r *replica) judge(region, service string, form url.Values) error {
	action, asked := form.Get("Action"), map[string]string{}
	for name := range form {
		if stem, isKey := strings.CutSuffix(name, ".Key"); isKey && strings.HasPrefix(name, "Tag") {
			asked[form.Get(name)] = form.Get(stem + ".Value")
		}
	}
	var accesses []fakecloud.Access
	need := func(verb, kind, createAction string, tags map[string]string) {
		accesses = append(accesses, fakecloud.Access{
			Action: service + ":" + verb, Region: region, Kind: kind, CreateAction: createAction, RequestTags: asked, ResourceTags: tags,
		})
	}
	made := map[string]string{
		"CreateVolume": "volume", "CreateSecurityGroup": "security-group",
		"CreateLoadBalancer": "loadbalancer", "CreateTargetGroup": "targetgroup",
	}[action]
	if made != "" {
		need(action, made, "", nil)
	}
	if len(asked) > 0 && strings.HasPrefix(action, "Create") && action != "CreateTags" {
		need(map[string]string{"ec2": "CreateTags", "elasticloadbalancing": "AddTags"}[service], made, action, nil)
	}
	for parameter, kind := range map[string]string{
		"GroupId": "security-group", "VpcId": "vpc", "VolumeId": "volume", "InstanceId": "instance", "ResourceId.1": "any",
	} {
		if id := form.Get(parameter); id != "" && service == "ec2" {
			need(action, kind, "", r.tags(service, "Filter.1.Name=resource-id&Filter.1.Value.1="+id))
		}
	}
	for parameter, list := range map[string]string{
		"LoadBalancerName": "LoadBalancerNames", "LoadBalancerArn": "ResourceArns",
		"TargetGroupArn": "ResourceArns", "ListenerArn": "ResourceArns",
	} {
		if id := form.Get(parameter); id != "" && made == "" {
			need(action, "loadbalancer", "", r.tags(service, "Version="+form.Get("Version")+"&"+list+".member.1="+url.QueryEscape(id)))
		}
	}
	if len(accesses) == 0 {
		need(action, "any", "", nil)
	}
	for _, access := range accesses {
		if !r.policy.Allows(access) {
			return fmt.Errorf("the replica's policy forbids %+v", access)
		}
	}
	return nil
}

func (r *replica) tags(service, selection string) map[string]string {
	var reply struct {
		EC2 []struct {
			Key   string `xml:"key"`
			Value string `xml:"value"`
		} `xml:"tagSet>item"`
		ELB []struct{ Key, Value string } `xml:"DescribeTagsResult>TagDescriptions>member>Tags>member"`
	}
	if err := xml.Unmarshal([]byte(r.front.askLocked(service, "Action=DescribeTags&"+selection)), &reply); err != nil {
		r.t.Error(err)
	}
	tags := map[string]string{}
	for _, tag := range reply.EC2 {
		tags[tag.Key] = tag.Value
	}
	for _, tag := range reply.ELB {
		tags[tag.Key] = tag.Value
	}
	return tags
}

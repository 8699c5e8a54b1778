package cloudtest

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/testutil/boskostest"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// public returns the ports that are open to more than the cluster's own network.
func (w *world) public() map[string][]string {
	admitted := w.fake.Admitted()
	maps.DeleteFunc(admitted, func(_ string, ranges []string) bool { return slices.Equal(ranges, []string{"10.40.0.0/16"}) })
	return admitted
}

func TestOnlyTheAPIServerIsPublic(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.up(t, "subject")
		equal(t, "what is open", w.public(), map[string][]string{"6443": {"0.0.0.0/0"}})
	})
}

func TestOptionsOpenPortsAndNarrowTheAPIServer(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		w.options["ssh-from"], w.options["nodeports-from"] = "203.0.113.7/32", "203.0.113.0/28"
		w.options["api-from"] = "203.0.113.0/24, 203.0.113.9/24"
		ref := w.up(t, "subject")
		verify := func(when string) {
			t.Helper()
			var api []string
			// The machines reach the public balancer from their public addresses. GKE admits its own.
			for _, m := range w.fake.Machines() {
				if m.Address != "" {
					api = append(api, m.Address+"/32")
				}
			}
			slices.Sort(api)
			equal(t, "what is open "+when, w.public(),
				map[string][]string{"22": {"203.0.113.7/32"}, "30000-32767": {"203.0.113.0/28"}, "6443": append(api, "203.0.113.0/24")})
		}
		verify("after Up")
		for _, nodes := range []int{3, 1} {
			check(t, w.deployer().(deployers.Resizer).Resize(bounded(t), ref, nodes))
			verify("after a resize")
		}
		if power, ok := w.deployer().(deployers.NodeStopper); ok {
			check(t, power.StopNode(bounded(t), ref, "kt-subject-node-1"))
			check(t, power.StartNode(bounded(t), ref, "kt-subject-node-1"))
			verify("after a restart")
			_, err := w.deployer().(deployers.Replicator).AddReplica(bounded(t), ref, "")
			check(t, err)
			verify("with another replica")
		}
		w.downTo(t, ref, before)
	})
}

func TestNoKeyStaysInMetadata(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		_, err := w.deployer().(deployers.Replicator).AddReplica(bounded(t), w.up(t, "subject"), "")
		check(t, err)
		mentions(t, w.guests.Scripts()["kt-subject-control-2"], "PRIVATE KEY")
		for _, m := range w.fake.Machines() {
			equal(t, "a key can be read from "+m.Name, strings.Contains(m.Metadata, "PRIVATE KEY"), false)
		}
	})
}

func TestMachinesEndThemselves(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		check(t, w.deployer().(deployers.Resizer).Resize(bounded(t), w.up(t, "subject"), 3))
		mentions(t, w.log.String(), "level=WARN", "billed", "kubetest --down", "kubetest sweep")
		want := map[string]time.Time{"subject": w.expires}
		w.expires = time.Time{}
		w.up(t, "kept")
		for _, m := range w.fake.Machines() {
			equal(t, "the end of "+m.Name, m.Ends, want[strings.Split(m.Name, "-")[1]])
		}
	})
}

func TestGCETakesAnyExpiry(t *testing.T) {
	t.Parallel()
	for left, warning := range map[time.Duration]string{-time.Hour: "end themselves", 200 * 24 * time.Hour: "120 days"} {
		w := newWorld(t, "gce")
		w.expires = time.Now().Add(left)
		w.up(t, "subject")
		equal(t, "the machines never end", w.fake.Machines()[0].Ends.IsZero(), left > 0)
		mentions(t, w.log.String(), warning)
	}
}

func TestGKESaysWhatIsBilled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gke")
	w.up(t, "subject")
	mentions(t, w.log.String(), "level=WARN", "billed", "kubetest --down", "kubetest sweep")
}

func TestAnInstancePowersOffAtItsExpiry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "aws")
	w.up(t, "subject")
	match := regexp.MustCompile(`ExecStart=/bin/bash -c '(.*)'`).FindStringSubmatch(w.guests.Scripts()["kt-subject-node-1"])
	if match == nil {
		t.Fatal("the user data has no unit for the expiry")
	}
	// Once it is unset, EPOCHSECONDS is a plain variable, and each sleep can move it on.
	clock := fmt.Sprintf(`unset EPOCHSECONDS; EPOCHSECONDS=%d; sleep() { ((EPOCHSECONDS++)); }; `+
		`systemctl() { echo "$1 at $EPOCHSECONDS"; }; `, w.expires.Unix()-3)
	output, err := exec.Command("bash", "-c", clock+match[1]).Output()
	check(t, err)
	equal(t, "what the unit does", string(output), fmt.Sprintf("poweroff at %d\n", w.expires.Unix()))
}

func TestGCEHandsOutNoAccountUnasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gce")
	delete(w.options, "master-service-account")
	ref := w.ref(t, "subject")
	failed, warned := w.preflight(t, ref, w.spec)
	equal(t, "failures", failed, "")
	mentions(t, warned, "--option master-service-account")
	cluster, err := w.deployer().Up(bounded(t), ref, w.spec)
	check(t, err)
	for _, m := range w.fake.Machines() {
		equal(t, m.Name+" has cloud credentials", m.Privileged, false)
	}
	isBalancer := func(f control.Feature) bool { return f.Name == control.LoadBalancer }
	equal(t, "it has balancers", slices.ContainsFunc(cluster.Features, isBalancer), false)
	equal(t, "the controller is installed", strings.Contains(w.guests.Changes(), "cloud-controller-manager"), false)

	ref.Options["components"] = "disk-driver"
	failed, _ = w.preflight(t, ref, w.spec)
	mentions(t, failed, "disk-driver", "--option master-service-account")
	ref.Options["master-service-account"] = "default"
	failed, _ = w.preflight(t, ref, w.spec)
	equal(t, "failures with the default account", failed, "")
}

func TestAReplicasRightsReachOnlyItsCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "aws")
	w.up(t, "subject")
	policy, err := fakecloud.ParsePolicy(w.fake.(*fakecloud.AWS).RolePolicy("kt-subject"))
	check(t, err)
	tags := func(id string) map[string]string {
		return map[string]string{"kubetest-id": id, "kubernetes.io/cluster/kt-" + id: "owned"}
	}
	for action, kind := range map[string]string{
		"ec2:DeleteVolume": "volume", "ec2:DetachVolume": "volume", "ec2:AttachVolume": "instance", "ec2:CreateTags": "security-group",
		"ec2:CreateSecurityGroup": "vpc", "ec2:AuthorizeSecurityGroupIngress": "security-group",
		"ec2:DeleteSecurityGroup":                 "security-group",
		"elasticloadbalancing:DeleteLoadBalancer": "loadbalancer", "elasticloadbalancing:AddTags": "loadbalancer",
	} {
		// Asking for our tags must not make another's resource ours.
		allowed := func(region, owner string) bool {
			return policy.Allows(fakecloud.Access{
				Action: action, Kind: kind, Region: region, ResourceTags: tags(owner), RequestTags: tags("subject"),
			})
		}
		equal(t, action+" on ours, another's, and in another region",
			[]bool{allowed("us-east-1", "subject"), allowed("us-east-1", "subject2"), allowed("eu-west-1", "subject")},
			[]bool{true, false, false})
	}
	for action, kind := range map[string]string{"ec2:CreateVolume": "volume", "elasticloadbalancing:CreateLoadBalancer": "loadbalancer"} {
		allowed := func(tags map[string]string) bool {
			return policy.Allows(fakecloud.Access{Action: action, Kind: kind, Region: "us-east-1", RequestTags: tags})
		}
		equal(t, action+" with our tags and with none", []bool{allowed(tags("subject")), allowed(nil)}, []bool{true, false})
	}
}

func TestAWSLeasesAnAccountWithItsKey(t *testing.T) {
	t.Parallel()
	w, pool := newWorld(t, "aws"), boskostest.New(t, "aws-account", "lent")
	leaser, ok := w.deployer().(deployers.Leaser)
	if !ok {
		t.Fatal("aws cannot lease")
	}
	ref := w.ref(t, "subject")
	lease, err := leaser.Acquire(bounded(t), ref)
	check(t, err)
	equal(t, "the lease that nobody asked for", lease, nil)

	ref.Options["boskos-url"] = pool.URL
	_, err = leaser.Acquire(bounded(t), ref)
	mentions(t, fmt.Sprint(err), "access-key-id")
	equal(t, "the account without a key", pool.Resource("lent").State, "dirty")

	pool.Set("lent", "free", "")
	pool.UserData = map[string]string{"access-key-id": fakecloud.OtherAccessKey, "secret-access-key": "the lent secret"}
	ref.Lease, err = leaser.Acquire(bounded(t), ref)
	check(t, err)
	_, err = w.deployer().Up(bounded(t), ref, w.spec)
	check(t, err)
	equal(t, "the key is redacted", slices.Contains(w.secrets, "the lent secret"), true)
	unleased, stateless := ref, ref
	unleased.Lease, stateless.StateDir = nil, t.TempDir()
	mentions(t, fmt.Sprint(w.deployer().Down(bounded(t), unleased)), "is in the account 222222222222")
	mentions(t, fmt.Sprint(w.deployer().Down(bounded(t), stateless)), "the key of the leased account lent")
	check(t, errors.Join(w.deployer().Down(bounded(t), ref), leaser.Release(bounded(t), *ref.Lease)))
	equal(t, "after Down", w.fake.Inventory(), nil)
}

func TestAnotherServersPageIsNoEmptyAccount(t *testing.T) {
	inEach(t, []string{"gce", "aws"}, func(t *testing.T, w *world) {
		portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<html><body>Please sign in</body></html>")
		}))
		defer portal.Close()
		w.options["endpoint"] = portal.URL
		if err := w.deployer().Down(bounded(t), w.ref(t, "subject")); err == nil {
			t.Error("Down found nothing, and called that success")
		}
	})
}

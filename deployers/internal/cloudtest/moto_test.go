//go:build moto

package cloudtest

import (
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
)

func TestAWSAgainstMoto(t *testing.T) {
	w, front := newMotoWorld(t)
	w.options["ssh-from"], w.options["nodeports-from"], w.options["api-from"] = "203.0.113.7/32", "203.0.113.0/28", "203.0.113.0/24"
	w.spec.Version = "v1.33.4"
	d := w.deployer()
	empty := w.list(t)
	failed, _ := w.preflight(t, w.ref(t, "subject"), w.spec)
	equal(t, "the preflight's failures", failed, "")
	equal(t, "after the preflight", w.list(t), empty)
	bystander := w.up(t, "subject2")
	before := w.list(t)
	ref := w.up(t, "subject")
	equal(t, "what Up made", w.kindsSince(t, before), map[string]int{
		"vpc": 1, "subnet": 3, "internet-gateway": 1, "security-group": 2, "classic-balancer": 1,
		"role": 1, "instance-profile": 1, "instance": 3, "volume": 3,
	})

	check(t, d.(deployers.Resizer).Resize(bounded(t), ref, 1))
	check(t, w.upgrade(t, ref, "v1.34.3", true))
	equal(t, "the nodes", versions(t, ref), []string{"control-2 v1.34.3", "node-1 v1.33.4"})
	check(t, d.(deployers.NodeStopper).StopNode(bounded(t), ref, "kt-subject-node-1"))
	check(t, d.(deployers.NodeStopper).StartNode(bounded(t), ref, "kt-subject-node-1"))
	equal(t, "consoles", len(w.consoles(t, ref, "*")), 2)
	bootKey := front.ask("ec2", "Action=DescribeTags&Filter.1.Name=key&Filter.1.Value.1=kubetest-boot-key")
	equal(t, "a key to user data", element(bootKey, "value"), "")
	group := front.ask("ec2", "Action=DescribeSecurityGroups&Filter.1.Name=group-name&Filter.1.Value.1=kt-subject-api")
	equal(t, "how many machines may reach the API server", strings.Count(group, "/32<"), 2)

	found, err := d.(deployers.Finder).Find(bounded(t), ref.Options)
	check(t, err)
	if len(found) != 2 || found[0].ID != ref.ID || !found[0].Expires.Equal(w.expires) {
		t.Fatalf("found %+v", found)
	}
	check(t, d.Down(bounded(t), found[0]))
	equal(t, "after Down", w.list(t), before)
	check(t, d.Down(bounded(t), bystander))
	equal(t, "after both", w.list(t), empty)
}

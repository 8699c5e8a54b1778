package cloudtest

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

var onKubeadm = []string{"gce", "aws"}

func TestWorkersGetNoKeyAndSecretsAreRedacted(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		w.up(t, "subject")
		for _, m := range w.fake.Machines() {
			equal(t, m.Name+" has cloud credentials", m.Privileged, m.Name == "kt-subject-control-1")
		}
		secrets := []string{fakecloud.SecretKey}
		if w.google != nil {
			secrets = w.google.Tokens()
		}
		for name, script := range w.guests.Scripts() {
			keys := regexp.MustCompile(`(?s)-----BEGIN EC PRIVATE KEY-----(.*?)-----`).FindAllStringSubmatch(script, -1)
			equal(t, "the keys of "+name, len(keys), map[string]int{"kt-subject-control-1": 4}[name])
			for _, key := range keys {
				secrets = append(secrets, strings.Fields(key[1])...)
			}
			token := regexp.MustCompile(`token: "([a-z0-9]{6})\.([a-z0-9]{16})"`).FindStringSubmatch(script)
			secrets = append(secrets, token[2])
			mentions(t, w.guests.Changes(), "DELETE /api/v1/namespaces/kube-system/secrets/bootstrap-token-"+token[1])
		}
		for _, secret := range secrets {
			if !slices.Contains(w.secrets, secret) {
				t.Errorf("%s is not redacted", secret)
			}
		}
		// Down knows the claims' disks by these labels.
		mentions(t, w.guests.Changes(), fmt.Sprintf("kubetest-expires=%d,kubetest-id=subject", w.expires.Unix()))
	})
}

func TestTheReleaseURLStaysTextInTheScript(t *testing.T) {
	w := newWorld(t, "gce")
	w.up(t, "subject")
	for _, script := range w.guests.Scripts() {
		syntax := exec.Command("bash", "-n")
		syntax.Stdin = strings.NewReader(script)
		check(t, syntax.Run())
		release := regexp.MustCompile(`(?m)^release=.*`).FindString(script) + `; printf %s "$release"`
		output, err := exec.Command("bash", "-c", release).Output()
		check(t, err)
		equal(t, "the URL", string(output), w.spec.ReleaseURL)
	}
}

func TestAFailedScriptEndsUpAndLeavesItsConsole(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		w.guests.Break("-control-1")
		ref := w.ref(t, "subject")
		_, err := w.deployer().Up(bounded(t), ref, w.spec)
		mentions(t, fmt.Sprint(err), "kt-subject-control-1 failed at `fetch kubeadm`", "curl: (22) 404")
		consoles := w.consoles(t, ref, "*")
		equal(t, "consoles", len(consoles), 3)
		mentions(t, consoles[0], "curl: (22) 404")
	})
}

func TestTheControlPlaneGrowsAndShrinks(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		ref := w.up(t, "subject")
		plane := w.deployer().(deployers.Replicator)
		for _, zone := range []string{"", w.zones[1]} {
			_, err := plane.AddReplica(bounded(t), ref, zone)
			check(t, err)
		}
		_, err := plane.AddReplica(bounded(t), ref, "elsewhere")
		mentions(t, fmt.Sprint(err), "not one of the cluster's")
		mentions(t, fmt.Sprint(plane.RemoveReplica(bounded(t), ref, "kt-subject-node-1")), "is not one of")
		want := []control.Replica{
			{Name: "kt-subject-control-1", Zone: w.zones[0]}, {Name: "kt-subject-control-2", Zone: w.zones[0]},
			{Name: "kt-subject-control-3", Zone: w.zones[1]},
		}
		for ; ; want = want[1:] {
			replicas, err := plane.Replicas(bounded(t), ref)
			check(t, err)
			equal(t, "replicas", replicas, want)
			err = plane.RemoveReplica(bounded(t), ref, want[0].Name)
			if len(want) == 1 {
				mentions(t, fmt.Sprint(err), "the last replica")
				break
			}
			check(t, err)
		}
		w.downTo(t, ref, before)
	})
}

func TestANodeStopsAndStarts(t *testing.T) {
	inEach(t, onKubeadm, func(t *testing.T, w *world) {
		w.up(t, "other")
		ref, power := w.up(t, "subject"), w.deployer().(deployers.NodeStopper)
		nodes := func() int { return len(listNodes(t, ref)) }
		check(t, power.StopNode(bounded(t), ref, "kt-subject-node-2"))
		equal(t, "running nodes", nodes(), 2)
		check(t, power.StartNode(bounded(t), ref, "kt-subject-node-2"))
		equal(t, "running nodes", nodes(), 3)
		mentions(t, fmt.Sprint(power.StopNode(bounded(t), ref, "kt-other-node-1")), "is not one of")
	})
}

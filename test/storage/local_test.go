package storage_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const sharedClaim = `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"},
	"spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}}`

func TestEverySpecOnAKeptCluster(t *testing.T) {
	t.Parallel()
	s := clitest.New(t)
	s.Run("--up", "--addons=disks,federation", "--dump=up").Expect(0)
	s.Run("--test", bothSuites, "--dump=test").Expect(0)
	expectSpecs(t, s.Result("test"),
		outcome{"what the first one wrote|keeps every write", 2, events.Skipped, "needs real Containers"},
		outcome{"is formatted", 1, events.Skipped, "needs real DiskFormats"},
		outcome{"Disruptive", 3, events.Passed, ""},
		outcome{"Feature:PodDisks", 3, events.Passed, ""},
		outcome{"Feature:Federation", 25, events.Passed, ""})

	kubeconfig := kubeconfigOf(s)
	left := kubectl(t, kubeconfig, "", "get", "persistentvolumes,volumeattachments,storageclasses", "-o", "name")
	if left != "storageclass.storage.k8s.io/kubetest-disks\n" {
		t.Errorf("after the suite the cluster has:\n%s", left)
	}
	member := filepath.Join(filepath.Dir(kubeconfig), "federation", "member-2", "kubeconfig")
	clitest.Eventually(t, "the suite's orphans to be removed", func() bool {
		return !strings.Contains(kubectl(t, member, "", "get", "namespaces,secrets,daemonsets,ingresses", "-A", "-o", "name"), "federated-")
	})
	kubectl(t, kubeconfig, sharedClaim, "create", "-f", "-")
	clitest.Eventually(t, "an event that says why the claim is refused", func() bool {
		return strings.Contains(kubectl(t, kubeconfig, "", "describe", "pvc", "shared"), "not ReadWriteMany")
	})

	s.Run("--down", "--dump=down").Expect(0)
	s.AssertClean()
}

// Each run breaks both add-ons, which share nothing, to save a cluster.
func TestABrokenAddonFailsItsSuite(t *testing.T) {
	t.Parallel()
	const (
		goes  = "Federated copies .* are deleted"
		stays = "Federated copies .* (stay|follow the system's default)"
	)
	for name, test := range map[string]struct {
		options    []string
		federation []outcome
	}{
		"never detaches, always orphans": {
			[]string{"--option=disks.fault=never-detaches", "--option=federation.fault=always-orphans"},
			[]outcome{
				{goes, 12, events.Failed, `the copies of \w+ federated-\w+ were not deleted.*in member-1: it still exists.*in member-2`},
				{stays, 12, events.Passed, ""},
			},
		},
		"detaches too slowly, always cascades": {
			[]string{"--option=disks.detach-lag=10m", "--option=federation.fault=always-cascades"},
			[]outcome{
				{goes, 12, events.Passed, ""},
				{stays, 12, events.Failed, `expected the copies of \w+ federated-\w+ to stay.*in member-1: .* not found`},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := clitest.New(t)
			s.Run(append(test.options, "--up", "--test", "--down", bothSuites, "--option=timeout.disk-detach=2s",
				"--focus=follows the pod|provider is asked|"+goes+"|"+stays)...).Expect(1, "to detach from node-", "the copies of")
			expectSpecs(t, s.Result("_artifacts"), append(test.federation,
				outcome{"Feature:PodDisks", 2, events.Failed,
					`timed out after 2s waiting for disk pvc-\S+ to detach from node-\d.*timeout.disk-detach`})...)
			for _, log := range []string{"disks.log", "federation/federation.log", "federation/member-1/kube-apiserver.log"} {
				if found, _ := filepath.Glob(s.Path("_artifacts/logs/*/" + log)); len(found) != 1 {
					t.Errorf("the run directory has %d of %s", len(found), log)
				}
			}
			s.AssertClean()
		})
	}
}

func TestBadOptionsAreRefusedBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	s := clitest.New(t)
	for option, remedy := range map[string]string{
		"disks.detach-lag=5":       "with its unit",
		"disks.fault=never":        "never-detaches",
		"federation.members=1":     "from 2 to 10",
		"federation.members=200":   "from 2 to 10",
		"federation.fault=orphans": "always-orphans",
	} {
		s.Run("--up", "--addons=disks,federation", "--option", option).Expect(2, remedy)
	}
	s.AssertClean()
}

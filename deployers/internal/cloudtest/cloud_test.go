package cloudtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

func TestEverythingIsMarked(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		w.up(t, "subject")
		for _, text := range []string{"subject", fmt.Sprint(w.expires.Unix())} {
			equal(t, "resources without "+text, w.fake.Unmarked(text), before)
		}
	})
}

func TestAnotherMachineFindsAndRemovesACluster(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.bystander(t)
		lister := w.deployer().(deployers.ResourceLister)
		listed, err := lister.ListResources(bounded(t), w.ref(t, "subject"))
		check(t, err)
		ref := w.up(t, "subject")
		w.fake.Litter("kt-subject")
		during, err := lister.ListResources(bounded(t), ref)
		check(t, err)
		equal(t, "how many more are listed", len(during)-len(listed), len(w.fake.Inventory())-len(before))

		found, err := w.deployer().(deployers.Finder).Find(bounded(t), ref.Options)
		check(t, err)
		if len(found) != 2 || found[0].ID != ref.ID || found[0].Name != "my-cluster_subject-subject" ||
			!found[0].Expires.Equal(ref.Expires) {
			t.Fatalf("found %+v", found)
		}
		w.downTo(t, found[0], before)
		after, err := lister.ListResources(bounded(t), ref)
		check(t, err)
		equal(t, "the listing after Down", after, listed)
	})
}

func TestAStockoutMovesOnToTheNextZone(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		w.options["zone"] = w.zones[2] + ", " + w.zones[0]
		w.fake.Exhaust(w.zones[2])
		ref := w.up(t, "subject")
		mentions(t, w.log.String(), `level=WARN msg="`+w.zones[2]+" has no room", "trying "+w.zones[0])
		w.downTo(t, ref, before)

		w.fake.Exhaust(w.zones[0])
		_, err := w.deployer().Up(bounded(t), ref, w.spec)
		mentions(t, fmt.Sprint(err), "no room", "--option zone")
		w.downTo(t, ref, before)
	})
}

func TestDisksAreSeenAndDetached(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.up(t, "other")
		theirs, theirNode := w.fake.Litter("kt-other")
		ref := w.up(t, "subject")
		handle, node := w.fake.Litter("kt-subject")
		disks := w.deployer().(deployers.DiskManager)
		look := func(handle string) control.Disk {
			disk, err := disks.Disk(bounded(t), ref, handle)
			check(t, err)
			return disk
		}
		equal(t, "the attached disk", look(handle), control.Disk{Exists: true, AttachedTo: []string{node}})
		for range 2 {
			check(t, disks.DetachDisk(bounded(t), ref, handle, node))
			equal(t, "the detached disk", look(handle), control.Disk{Exists: true})
		}
		equal(t, "a disk that does not exist", look(handle+"0"), control.Disk{})
		mentions(t, fmt.Sprint(disks.DetachDisk(bounded(t), ref, theirs, theirNode)), "is not one of")
	})
}

func TestResize(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		ref := w.up(t, "subject")
		for _, nodes := range []int{4, 1, 1, 0, 2} {
			check(t, w.deployer().(deployers.Resizer).Resize(bounded(t), ref, nodes))
			equal(t, "workers", len(w.consoles(t, ref, "*-node-*"))+len(w.consoles(t, ref, "gke-*")), nodes)
		}
		w.downTo(t, ref, before)
	})
}

// consoles collects the logs, and returns the consoles of the machines that fit a pattern.
func (w *world) consoles(t *testing.T, ref deployers.Ref, pattern string) (texts []string) {
	t.Helper()
	dir := t.TempDir()
	check(t, w.deployer().(deployers.LogCollector).CollectLogs(bounded(t), ref, dir))
	files, _ := filepath.Glob(filepath.Join(dir, pattern, "console.log"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		texts = append(texts, string(data))
	}
	return texts
}

func TestPreflightNamesWhatIsWrongAndCreatesNothing(t *testing.T) {
	cases := map[string][][3]string{ // an option, its value, and what must be said
		"gce": {
			{"project", "", "--option project"},
			{"project", "absent", "projects/absent"}, {"service-account", "", "GOOGLE_APPLICATION_CREDENTIALS"},
			{"service-account", "/absent.json", "/absent.json"}, {"zone", "us-central1-z", "which has us-central1-a"},
			{"network-project", fakecloud.HostProject, "need the option network"}, {"master-size", "huge", "--option master-size"},
			{"image-family", "absent", "image absent"},
			{"master-service-account", "absent@test-project.invalid", "absent@test-project.invalid"},
		},
		"gke": {{"cluster-version", "1.20", "it has 1.33.5-gke.1, 1.34.3-gke.2"}, {"node-size", "huge", "--option node-size"}},
		"aws": {
			{"zone", "us-east-1z", "which has us-east-1a"}, {"node-image", "ami-9", "ami-9"},
			{"master-size", "huge", "--option master-size"},
		},
	}
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		failures := func(ref deployers.Ref, want deployers.Spec) string {
			failed, _ := w.preflight(t, ref, want)
			return failed
		}
		equal(t, "the failures of good settings", failures(w.ref(t, "subject"), w.spec), "")
		for _, c := range cases[w.definition.Name] {
			ref := w.ref(t, "subject")
			ref.Options[c[0]] = c[1]
			mentions(t, failures(ref, w.spec), c[2])
		}
		if w.definition.Name != "gke" {
			mentions(t, failures(w.ref(t, "subject"), deployers.Spec{SourceTree: "/k8s"}), "--stage")
			mentions(t, failures(w.ref(t, "subject"), deployers.Spec{Version: "v1.30.9", ReleaseURL: "x"}), "v1.31 or later")
		}
		equal(t, "after the preflights", w.fake.Inventory(), before)
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	for name, bad := range map[string][]string{
		"gce": {
			"ssh-from=0.0.0.0/0", "ssh-from=10.0.0.1", "zone=us-central1-a,europe-west1-b", "node-image=gci", "project=My Project",
			"components=cni", "endpoint=localhost:80", "api-from=me", "disk-size=5",
		},
		"aws": {
			"ssh-from=128.0.0.0/1", "zone=us-east-1", "region=us-east-1a", "node-image=ubuntu", "poll-interval=0s", "nodeports-from=::/0",
		},
	} {
		options := newWorld(t, name).definition.Options
		for _, setting := range bad {
			key, value, _ := strings.Cut(setting, "=")
			if options[slices.IndexFunc(options, func(o deployers.Option) bool { return o.Key == key })].Check(value) == nil {
				t.Errorf("%s accepts %s", name, setting)
			}
		}
	}
}

func TestAWSRemembersItsRegionAndAccount(t *testing.T) {
	w := newWorld(t, "aws")
	t.Setenv("AWS_REGION", "eu-west-1")
	ref := w.up(t, "subject")
	t.Setenv("AWS_REGION", "us-west-2")
	t.Setenv("AWS_ACCESS_KEY_ID", fakecloud.OtherAccessKey)
	mentions(t, fmt.Sprint(w.deployer().Down(bounded(t), ref)), "is in the account 111111111111")
	t.Setenv("AWS_ACCESS_KEY_ID", fakecloud.AccessKey)
	check(t, w.deployer().Down(bounded(t), ref))
	equal(t, "after Down", w.fake.Inventory(), nil)
}

func TestAClusterCanHaveNoWorkers(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.spec.Nodes, w.spec.NoNodes = 0, true
		w.up(t, "subject")
		isControl := func(m fakecloud.Machine) bool { return m.Name == "kt-subject-control-1" }
		equal(t, "workers", len(slices.DeleteFunc(w.fake.Machines(), isControl)), 0)
	})
}

package cloudtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

func TestASharedVPCGetsFirewallRulesOnly(t *testing.T) {
	inEach(t, []string{"gce", "gke"}, func(t *testing.T, w *world) {
		w.options["network-project"], w.options["network"] = fakecloud.HostProject, "shared"
		before := w.bystander(t)
		ref := w.up(t, "subject")
		want := []string{
			"projects/host-project/global/firewalls/kt-subject-api", "projects/host-project/global/firewalls/kt-subject-internal",
		}
		if w.definition.Name == "gke" {
			want = want[1:]
		}
		equal(t, "what is in the network", slices.DeleteFunc(w.fake.Inventory(), func(at string) bool {
			return slices.Contains(before, at) || !strings.Contains(at, fakecloud.HostProject) && !strings.Contains(at, "networks/")
		}), want)
		w.fake.Litter("kt-subject")
		w.downTo(t, ref, before)
	})
}

func TestARegionalClusterHoldsAnyNumberOfNodes(t *testing.T) {
	w := newWorld(t, "gke")
	w.options["region"], w.options["release-channel"] = fakecloud.Region, "stable"
	w.spec.Nodes, w.spec.VersionChosen = 4, true
	ref := w.up(t, "subject")
	mentions(t, w.google.Object("/locations/us-central1/clusters/kt-subject"), `"channel":"STABLE"`, `"initialClusterVersion":"1.34.3"`)
	for _, nodes := range []int{4, 5, 2} {
		if nodes != w.spec.Nodes {
			check(t, w.deployer().(deployers.Resizer).Resize(bounded(t), ref, nodes))
		}
		equal(t, "nodes", len(w.consoles(t, ref, "*")), nodes)
	}
}

func TestARegionalStockoutSaysWhatToDo(t *testing.T) {
	w := newWorld(t, "gke")
	before := w.fake.Inventory()
	w.options["region"] = fakecloud.Region
	w.fake.Exhaust(w.zones[1])
	ref := w.ref(t, "subject")
	_, err := w.deployer().Up(bounded(t), ref, w.spec)
	mentions(t, fmt.Sprint(err), "GCE_STOCKOUT", "--option zone")
	w.downTo(t, ref, before)
}

func TestOnlyAnOutageInItsOwnRegionStopsAGKEDown(t *testing.T) {
	w := newWorld(t, "gke")
	before := w.fake.Inventory()
	ref := w.up(t, "subject")
	for _, location := range []string{w.zones[1], fakecloud.Region} {
		w.google.Hide(location)
		mentions(t, fmt.Sprint(w.deployer().Down(bounded(t), ref)), "incomplete", location)
	}
	w.google.Hide(fakecloud.Region + "2-a")
	w.downTo(t, ref, before)
}

func TestAKeyFileIsReadAsWindowsSavesIt(t *testing.T) {
	w := newWorld(t, "gce")
	key, err := os.ReadFile(w.google.KeyFile)
	check(t, err)
	for _, form := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		saved, err := form.NewEncoder().Bytes(append(key, "\r\n"...))
		check(t, err)
		w.options["service-account"] = filepath.Join(t.TempDir(), "key.json")
		check(t, os.WriteFile(w.options["service-account"], saved, 0o600))
		_, err = w.deployer().(deployers.ResourceLister).ListResources(bounded(t), w.ref(t, "subject"))
		check(t, err)
	}
}

func TestDownDoesNotMistakeAnOutageForAnEmptyZone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gce")
	w.options["network"] = "default" // so that nothing in use shows the instances
	before := w.fake.Inventory()
	ref := w.up(t, "subject")
	w.google.Hide(w.zones[0])
	mentions(t, fmt.Sprint(w.deployer().Down(bounded(t), ref)), "incomplete", w.zones[0])
	w.google.Hide(fakecloud.Region + "2-a")
	w.downTo(t, ref, before)
}

func TestTheDefaultGKEClusterFitsASmallProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gke")
	w.spec.Nodes = 0
	w.up(t, "subject")
}

func TestGKEIsNotAskedForItsDeprecatedChannel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gke")
	w.options["release-channel"] = "none"
	_, warned := w.preflight(t, w.up(t, "subject"), w.spec)
	mentions(t, warned, "release-channel")
}

func TestEtcdGetsNoSpinningDisk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gce")
	w.options["disk-size"] = "30"
	w.up(t, "subject")
	replica := w.fake.Machines()[0]
	equal(t, "the disk", fmt.Sprint(replica.Name, " ", replica.DiskGB, " ", replica.DiskType), "kt-subject-control-1 30 pd-balanced")
}

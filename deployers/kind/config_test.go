package kind

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	header   = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"
	ownNodes = header + `name: theirs
featureGates: {A: true, B: true}
nodes:
- role: control-plane
  image: mine:1
  extraMounts:
  - {hostPath: /a, containerPath: /b, propagation: HostToContainer}
  extraPortMappings:
  - {containerPort: 53, protocol: udp}
- role: worker
`
)

func configFile(t *testing.T, content string) string {
	return write(t, filepath.Join(t.TempDir(), "kind.yaml"), content)
}

func TestNodesAndImages(t *testing.T) {
	for name, c := range map[string]struct {
		options deployers.Options
		spec    deployers.Spec
		want    string
	}{
		"default": {want: "control-plane=D worker=D worker=D"},
		"counts": {
			deployers.Options{"control-planes": "2"}, deployers.Spec{Nodes: 1}, "control-plane=D control-plane=D worker=D",
		},
		"no workers":           {spec: deployers.Spec{NoNodes: true}, want: "control-plane=D"},
		"a file without nodes": {options: deployers.Options{"config": configFile(t, header)}, want: "control-plane=D"},
		"such a file and --nodes": {
			deployers.Options{"config": configFile(t, header)}, deployers.Spec{Nodes: 1}, "control-plane=D worker=D",
		},
		"the file beats a default": {options: deployers.Options{"config": configFile(t, ownNodes)}, want: "control-plane=mine:1 worker=D"},
		"--extract beats the file": {
			deployers.Options{"config": configFile(t, ownNodes)}, deployers.Spec{VersionChosen: true}, "control-plane=D worker=D",
		},
		"the option beats the file": {
			options: deployers.Options{"config": configFile(t, ownNodes), "image": "x"}, want: "control-plane=x worker=x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			ref := newRef(t, c.options)
			c.spec.Version = "v1.34.3"
			config, err := configFor(ref, c.spec)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, node := range config.Nodes {
				got = append(got, string(node.Role)+"="+strings.Replace(node.Image, "kindest/node:v1.34.3", "D", 1))
				if mounts := node.ExtraMounts; mounts[len(mounts)-1].HostPath != kindnode.SharedDir(ref) {
					t.Errorf("a node lacks the shared directory: %v", mounts)
				}
			}
			if strings.Join(got, " ") != c.want || config.Name != ref.Name {
				t.Errorf("got %s with %v, want %s with %s", config.Name, got, ref.Name, c.want)
			}
		})
	}
}

func TestOnlyOurOwnSingleControlPlaneHoldsNoElections(t *testing.T) {
	for _, options := range []deployers.Options{{}, {"control-planes": "2"}, {"config": configFile(t, header)}} {
		config, err := configFor(newRef(t, options), deployers.Spec{})
		if err != nil || slices.Contains(config.KubeadmConfigPatches, patientElections) != (len(options) == 0) {
			t.Errorf("%v: got %+v, %v", options, config, err)
		}
	}
}

func TestImagesThatMustBeBuilt(t *testing.T) {
	for _, c := range []struct {
		image string
		spec  deployers.Spec
		want  nodeImage
	}{
		{"", deployers.Spec{SourceTree: "/k"}, nodeImage{"kubetest.invalid/node:id1", true, "source", "/k"}},
		{"mine", deployers.Spec{SourceTree: "/k"}, nodeImage{"mine", true, "source", "/k"}},
		{"", deployers.Spec{Version: "v1.35.0-alpha.1.7+abc", ReleaseURL: "URL"},
			nodeImage{"kubetest.invalid/node:id1", true, "url", "URL/kubernetes-server-linux-" + runtime.GOARCH + ".tar.gz"}},
		{"", deployers.Spec{Version: "v1.33.4", ReleaseURL: "URL"}, nodeImage{name: "kindest/node:v1.33.4"}},
	} {
		if got := chooseImage(newRef(t, deployers.Options{"image": c.image}), c.spec); got != c.want {
			t.Errorf("%+v: got %+v, want %+v", c.spec, got, c.want)
		}
	}
}

func TestABareNodeIsAloneAndNeedsNoImageOfItsVersion(t *testing.T) {
	config, err := configFor(newRef(t, nil), deployers.Spec{BareNode: true, Version: "v1.35.0-alpha.1", SourceTree: "/k"})
	if err != nil || len(config.Nodes) != 1 || config.Nodes[0].Image != "kindest/node:"+clitest.DefaultVersion {
		t.Errorf("got %+v, %v", config, err)
	}
	_, err = configFor(newRef(t, nil), deployers.Spec{BareNode: true, Nodes: 2})
	wantError(t, err, "runs on one node")
}

func TestAnUpgradeNeverTakesTheOldImage(t *testing.T) {
	for want, options := range map[string]deployers.Options{
		"kindest/node:v1.34.3": {"image": "old"},
		"new":                  {"image": "old", "upgrade-image": "new"},
	} {
		if got := upgradeImage(newRef(t, options), deployers.Spec{Version: "v1.34.3"}); got.name != want {
			t.Errorf("%v: got %s, want %s", options, got.name, want)
		}
	}
}

func TestOptionsOverlayTheFileAndReachTheLibraryIntact(t *testing.T) {
	config, err := configFor(newRef(t, deployers.Options{
		"config": configFile(t, ownNodes), "feature-gates": " B=False, C = true,", "runtime-config": "api/alpha",
	}), deployers.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]bool{"A": true, "B": false, "C": true}, config.FeatureGates); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]string{"api/alpha": "true"}, config.RuntimeConfig); diff != "" {
		t.Error(diff)
	}
	data, err := json.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	var received *v1alpha4.Cluster
	if err := json.Unmarshal(data, &received); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(config, received); diff != "" {
		t.Error(diff)
	}
}

func TestConfigAsEditorsSaveIt(t *testing.T) {
	want, err := readConfig(configFile(t, ownNodes))
	if err != nil {
		t.Fatal(err)
	}
	crlf := strings.ReplaceAll(ownNodes, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, content := range map[string]string{"BOM": "\uFEFF" + ownNodes, "CRLF": crlf, "UTF-16": utf16} {
		if got, err := readConfig(configFile(t, content)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadSettingsAreExplained(t *testing.T) {
	for want, options := range map[string]deployers.Options{
		"line 3: field node not found": {"config": configFile(t, header+"node: []\n")},
		`want "kind: Cluster"`:         {"config": configFile(t, "")},
		"want a regular file":          {"config": t.TempDir()},
		"at most 1 MiB":                {"config": configFile(t, header+strings.Repeat("#", 1<<20))},
		"lists the nodes":              {"config": configFile(t, ownNodes), "control-planes": "3"},
		"too many":                     {"control-planes": "9223372036854775807"},
		`"A=yes": want NAME=true`:      {"feature-gates": "A=yes"},
		`want NAME=true or NAME=false`: {"runtime-config": `{"api/all":"true"}`},
	} {
		_, err := configFor(newRef(t, options), deployers.Spec{Nodes: 1})
		wantError(t, err, want)
	}
}

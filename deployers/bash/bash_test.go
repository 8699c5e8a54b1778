package bash

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m)) }

func TestContract(t *testing.T) {
	tree, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	cloud := t.TempDir()
	deployertest.Run(t, deployertest.Config{
		Definition: Definition(), Options: deployers.Options{optionTree: tree, optionProvider: "skeleton"}, Env: []string{"CLOUD=" + cloud},
		Gone: func(t *testing.T, ref deployers.Ref) {
			if _, err := os.Stat(filepath.Join(cloud, ref.Name)); err == nil {
				t.Errorf("cluster %s remains", ref.Name)
			}
		},
	})
}

func TestAStaleContextDoesNotSpoilTheUsersKubeconfig(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, "config")
	kubeconfig := []byte(`{apiVersion: v1, kind: Config, clusters: [{name: old, cluster: {certificate-authority: gone.crt}}]}`)
	if err := os.WriteFile(path, kubeconfig, 0o600); err != nil {
		t.Fatal(err)
	}
	ref, _, _ := deployertest.Up(t, deployertest.Config{
		Definition: NoneDefinition(), Options: deployers.Options{optionKubeconfig: path, optionProvider: "skeleton"},
	})
	if copied, err := os.ReadFile(ref.Kubeconfig()); !strings.Contains(string(copied), filepath.Join(home, "gone.crt")) {
		t.Errorf("want a copy with absolute paths, got %v:\n%s", err, copied)
	}
}

func TestThePodRangeGrowsWithTheCluster(t *testing.T) {
	for nodes, want := range map[string]string{
		"": "", "1000": "10.64.0.0/14", "1001": "10.64.0.0/13", "2001": "10.64.0.0/12", "5000": "10.64.0.0/11",
	} {
		if got := podRange(nodes); got != want {
			t.Errorf("%q nodes: got %s, want %s", nodes, got, want)
		}
	}
}

func TestOptionsAndVariablesHaveTheirOldPrecedence(t *testing.T) {
	host := deployers.Host{Env: []string{
		"KUBERNETES_PROVIDER=gce", "PROJECT=inherited", "KUBE_GCE_ZONE=inherited", "KUBE_OS_DISTRIBUTION=all", "PROW_JOB_ID=1",
	}}
	d := Definition().New(host).(deployer)
	ref := deployers.Ref{Options: deployers.Options{optionZone: "chosen", "node-image": "chosen"}}
	got := d.variables(ref, deployers.Spec{})
	for _, want := range []string{
		"PROJECT=inherited", "KUBE_GCE_ZONE=chosen", "KUBE_NODE_OS_DISTRIBUTION=all", "KUBE_MASTER_OS_DISTRIBUTION=all",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %s", got, want)
		}
	}
	if d.leases(ref) {
		t.Error("a project would be leased although $PROJECT names one")
	}
}

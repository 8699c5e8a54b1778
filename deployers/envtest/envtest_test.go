package envtest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/envtest"
)

func TestEveryVariableThatEnvtestReadsLeadsToTheRunsBinaries(t *testing.T) {
	c := deployertest.Config{Definition: envtest.Definition(), Spec: deployers.Spec{Binaries: map[string]string{}}}
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		c.Spec.Binaries[name] = filepath.Join(t.TempDir(), "cached")
		if err := os.WriteFile(c.Spec.Binaries[name], []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	deployertest.Run(t, c)

	_, cluster, _ := deployertest.Up(t, c)
	env := deployers.Host{Env: cluster.Env}
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		variable := "TEST_ASSET_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		for _, path := range []string{filepath.Join(env.Getenv("KUBEBUILDER_ASSETS"), name), env.Getenv(variable)} {
			if content, err := os.ReadFile(path); string(content) != name {
				t.Errorf("%q is not %s: %v", path, name, err)
			}
		}
	}
	if !cluster.NoAPI || env.Getenv("USE_EXISTING_CLUSTER") != "false" {
		t.Errorf("the cluster is %+v", cluster)
	}
}

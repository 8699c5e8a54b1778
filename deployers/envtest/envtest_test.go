package envtest_test

import (
	"fmt"
	"os"
	"os/exec"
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
		c.Spec.Binaries[name] = filepath.Join(t.TempDir(), "it's cached")
		if err := os.WriteFile(c.Spec.Binaries[name], []byte("#!/bin/sh\necho "+name+` "$@" >&2`), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	deployertest.Run(t, c)

	_, cluster, _ := deployertest.Up(t, c)
	env := deployers.Host{Env: cluster.Env}
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		variable := "TEST_ASSET_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		for _, path := range []string{filepath.Join(env.Getenv("KUBEBUILDER_ASSETS"), name), env.Getenv(variable)} {
			if content, err := exec.CommandContext(t.Context(), path, "--help").CombinedOutput(); string(content) != name+" --help\n" {
				t.Errorf("%q is not %s: %v", path, name, err)
			}
		}
	}
	artifacts := t.TempDir()
	server := exec.CommandContext(t.Context(), env.Getenv("TEST_ASSET_KUBE_APISERVER"), "cannot start")
	server.Env = append(os.Environ(), "ARTIFACTS="+artifacts)
	if err := server.Run(); err != nil {
		t.Fatal(err)
	}
	kept, err := os.ReadFile(fmt.Sprintf("%s/logs/envtest/kube-apiserver-%d.log", artifacts, server.Process.Pid))
	if string(kept) != "kube-apiserver cannot start\n" {
		t.Errorf("the output that envtest discards was kept as %q: %v", kept, err)
	}
	if !cluster.NoAPI || env.Getenv("USE_EXISTING_CLUSTER") != "false" {
		t.Errorf("the cluster is %+v", cluster)
	}
}

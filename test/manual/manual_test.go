// Package manual checks the generated pages and the examples against the real binary.
package manual

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/testutil/clitest"
)

func read(t *testing.T, s *clitest.Sandbox, path string) string {
	return s.Read(filepath.Join(clitest.Root(t), path))
}

func TestTheGeneratedPagesAreCurrent(t *testing.T) {
	s := clitest.New(t)
	for topic, page := range map[string]string{"reference": "docs/flags.md", "schema": "docs/kubetest.schema.json"} {
		if s.Run("help", topic).Expect(0).Stdout != read(t, s, page) {
			t.Errorf(`%s is stale; run "make fix"`, page)
		}
	}
}

func TestTheFileInTheManualPlans(t *testing.T) {
	s := clitest.New(t)
	s.Write("test/e2e/e2e_test.go", "package e2e\n")
	s.Write("cmd/main.go", "package main\n")
	s.Write("config/default/kustomization.yaml", "")
	s.Write("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	s.Write(s.Bin+"/helm", "")
	s.Write("kubetest.yaml", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, s, "docs/config.md"))[1])
	s.Run("--up", "--test", "--down", "--dry-run", "--profile=ci").Expect(0,
		"create a cluster with kind", "smoke", "helm ./charts/db")
}

func TestListReadsTheFileAndLabelsComplete(t *testing.T) {
	s := clitest.New(t)
	s.Write("kubetest.yaml", "up: true\nprofiles: {one: {focus: Job adopts}}")
	s.Run("list", "--profile=one").Expect(0, "\n1 tests")
	s.Run("__complete", "--label-filter=Slow || !Feature:L").Expect(0, "Slow || !Feature:LoadBalancer\n")
}

func TestAMisreadPatternInTheFileIsRefusedWithItsMatchCount(t *testing.T) {
	s := clitest.New(t)
	s.Write("kubetest.yaml", "focus: '[Slow]'")
	s.Run("list").Expect(2, `\[Slow\]`, "the corrected form")
}

func TestTheProwJobsPlan(t *testing.T) {
	s := clitest.New(t)
	s.Write("test/e2e/e2e_test.go", "package e2e\n")
	type job struct {
		Spec struct{ Containers []struct{ Args []string } }
	}
	var config struct {
		Presubmits map[string][]job
		Periodics  []job
	}
	err := yaml.Unmarshal([]byte(read(t, s, "examples/prow/jobs.yaml")), &config)
	jobs := append(config.Periodics, config.Presubmits["example/project"]...)
	if err != nil || len(jobs) != 2 {
		t.Fatalf("%d jobs: %v", len(jobs), err)
	}
	for _, job := range jobs {
		s.Run(append(job.Spec.Containers[0].Args, "--dry-run")...).Expect(0, "TearDown")
	}
}

func TestTheWorkflowPlans(t *testing.T) {
	s := clitest.New(t)
	s.Write("test/e2e/e2e_test.go", "package e2e\n")
	s.Write("kubetest.yaml", read(t, s, "examples/github-actions/kubetest.yaml"))
	args := regexp.MustCompile(`args: ([^#\n]*)`).FindStringSubmatch(read(t, s, "examples/github-actions/e2e.yaml"))[1]
	s.Run(append(strings.Fields(args), "--dry-run")...).Expect(0, "create a cluster with kind", "TearDown")
	s.Run("--profile=quick", "--dry-run").Expect(0, "create a cluster with local", "!Slow")
}

// The plugin is real; k3d, docker and the API server are stand-ins.
func TestThePluginRuns(t *testing.T) {
	s := clitest.New(t)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"gitVersion": "v1.34.3+k3s1"}`)
	}))
	defer api.Close()
	s.Write(s.Bin+"/kubetest-deployer-k3d", read(t, s, "examples/plugin/kubetest-deployer-k3d"))
	s.Write(s.Bin+"/docker", "#!/bin/sh\necho the log\n")
	s.Write(s.Bin+"/k3d", `#!/bin/sh
case $2 in
create) mkdir "k3d-$3";;
delete) rmdir "k3d-$3";;
get) echo '{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "`+api.URL+`"}}]}';;
esac
`)
	s.Run("--deployment=k3d", "--up", "--down", "--test-cmd=sh", "--test-cmd-args=-c", "--test-cmd-args=ls -d k3d-kt-*").Expect(0)
	if left, _ := filepath.Glob(s.Path("k3d-*")); len(left) > 0 || s.Read("_artifacts/logs/cluster/server.log") != "the log\n" {
		t.Errorf("clusters %q remain, or the log is missing", left)
	}
	s.AssertClean()
}

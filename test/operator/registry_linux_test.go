package operator_test

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// A cluster of simulated pods stands in for the user's own. Its nodes pull nothing, so the test does.
func TestAnExistingClusterGetsThePushedImageAndIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	owner := clitest.New(t)
	owner.Run("--up", "--simulate", "--nodes=1").Expect(0)
	kubeconfig := strings.TrimSpace(owner.Run("kubeconfig").Expect(0).Stdout)

	s := clitest.New(t)
	s.Env = append(s.Env, "DOCKER_CONFIG="+t.TempDir(), "REGISTRY_AUTH_FILE=", "XDG_RUNTIME_DIR=")
	s.Write("go.mod", "module app\n\ngo 1.24\n")
	s.Write("main.go", "package main\n\nfunc main() {}\n")
	s.Write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: app, image: 'app:latest'}]}}")
	s.Write("look.sh", "#!/bin/sh -e\ntest -n \"$KUBECONFIG\"\n"+
		"kubectl get pod app -o jsonpath='{.spec.containers[0].image}' >used\nprintf %s \"$KUBETEST_IMAGE_APP\" >told\n")
	job := []string{
		"--deployment=existing", "--kubeconfig=" + kubeconfig, "--image=app:latest=.:/app", "--apply=pod.yaml", "--test-cmd=./look.sh",
	}
	s.Run(job...).Expect(2, "--image-registry")
	team := server.Listener.Addr().String() + "/team"
	s.Run(append(job, "--image-registry="+team)...).Expect(1, "no pod ran the image app:latest")
	job[2] = "--image=app:latest={go: ., optional: true}"
	s.Run(append(job, "--image-registry="+team)...).Expect(0)

	used := s.Read("used")
	if !strings.HasPrefix(used, team+"/app:kubetest-") || s.Read("told") != used {
		t.Fatalf("the pod has the image %q, and the test was told %q", used, s.Read("told"))
	}
	reference, err := name.ParseReference(used)
	if err == nil {
		_, err = remote.Image(reference, remote.WithContext(t.Context()))
	}
	if err != nil {
		t.Error(err)
	}
	owner.Run("exec", "--", "kubectl", "get", "pod", "app").Expect(1, "not found")
	s.AssertClean()
}

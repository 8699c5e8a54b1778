package operator_test

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// A cluster of simulated pods stands in for the user's own.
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
	if answer, ok := errors.AsType[*transport.Error](err); !ok || answer.StatusCode != http.StatusNotFound {
		t.Errorf("after the run, pulling its image gives %v", err)
	}
	owner.Run("exec", "--", "kubectl", "get", "pod", "app").Expect(1, "not found")
	s.AssertClean()
}

// greetingProject has a Job whose image prints a word, and a test that reads it.
func greetingProject(t *testing.T) (s *clitest.Sandbox, edit func(word string)) {
	s = clitest.New(t)
	s.Env = append(s.Env, "DOCKER_CONFIG="+t.TempDir(), "REGISTRY_AUTH_FILE=", "XDG_RUNTIME_DIR=")
	s.Write("go.mod", "module app\n\ngo 1.24\n")
	s.Write("job.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {name: app}, "+
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:latest'}]}}}}")
	s.Write("look.sh", "#!/bin/sh -e\ntest -n \"$KUBECONFIG\"\necho \"$(kubectl logs job/app) on $KUBETEST_CLUSTER\" >seen\n")
	s.Write("kubetest.yaml", "images: {'app:latest': '.:/app'}\nsteps: [{apply: job.yaml}, {test: ./look.sh}]\n")
	return s, func(word string) { s.Write("main.go", "package main\n\nfunc main() { print(\""+word+"\") }\n") }
}

func TestAPodMustRunTheImageThatWasPushed(t *testing.T) {
	t.Parallel()
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	var stale atomic.Pointer[string] // the tag that a faulty cache gives for any other
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete { // the first image must stay for the cache to give
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		if before, _, isTag := strings.Cut(r.URL.Path, "/manifests/kubetest-"); isTag && r.Method == http.MethodPut {
			stale.CompareAndSwap(nil, new(r.URL.Path))
		} else if isTag && strings.HasSuffix(before, "/cached/app") {
			r.URL.Path = *stale.Load()
		}
		r.URL.Path = strings.Replace(r.URL.Path, "/cached/", "/team/", 1)
		images.ServeHTTP(w, r)
	}))
	defer server.Close()
	owner := clitest.New(t)
	owner.Env = append(owner.Env, "DOCKER_CONFIG="+t.TempDir(), "REGISTRY_AUTH_FILE=", "XDG_RUNTIME_DIR=")
	owner.Run("--up", "--pull", "--nodes=1").Expect(0)
	kubeconfig := strings.TrimSpace(owner.Run("kubeconfig").Expect(0).Stdout)

	s, edit := greetingProject(t)
	run := func(word, repository string) clitest.Outcome {
		edit(word)
		return s.Run("--test", "--deployment=existing", "--kubeconfig="+kubeconfig, "--dump="+word,
			"--image-registry="+server.Listener.Addr().String()+repository)
	}
	for _, word := range []string{"first", "second"} {
		run(word, "/team").Expect(0, "stays in the registry")
		if !strings.HasPrefix(s.Read("seen"), word) || podsOfImages(t, s, word)["app:latest"] != 1 {
			t.Errorf("after the edit to %q, the test saw %q", word, s.Read("seen"))
		}
	}
	run("third", "/cached").Expect(1, "runs sha256:", "as app:latest")
	owner.Run("--down").Expect(0)
	s.AssertClean()
}

func TestASpareRunsTheImageOfTheRunThatTakesIt(t *testing.T) {
	t.Parallel()
	s, edit := greetingProject(t)
	var spares string
	for _, word := range []string{"first", "second"} {
		edit(word)
		spares = s.Run("clusters").Expect(0).Stdout
		s.Run("--up", "--test", "--down", "--spare", "--nodes=1", "--dump="+word).Expect(0)
	}
	word, cluster, _ := strings.Cut(strings.TrimSpace(s.Read("seen")), " on ")
	if word != "second" || !strings.Contains(spares, cluster) || podsOfImages(t, s, "second")["app:latest"] != 1 {
		t.Errorf("the test saw %q on %s, and the spares were:\n%s", word, cluster, spares)
	}
	s.Run("--down", "--all").Expect(0)
	clitest.Eventually(t, "the spare's keeper to end", func() bool { return len(s.Processes()) == 0 })
	s.AssertClean()
}

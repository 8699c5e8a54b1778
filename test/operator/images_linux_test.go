package operator_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// imageProject has a Deployment of app:dev with a read-only root, and a Job of a ko:// name. Each line of lib is one pod's.
func imageProject(t *testing.T) *clitest.Sandbox {
	s := clitest.New(t)
	s.Write("go.mod", "module example.test/app\n\ngo 1.24\n")
	s.Write("lib/lib.go", `package lib
func Do(what string) { switch what {
case "first": print()
case "second": print()
case "data": print()
case "never": print()
}}
`)
	s.Write("main.go", `package main
import ("example.test/app/lib"; "os"; "time")
func main() { lib.Do(os.Getenv("WHAT")); time.Sleep(time.Hour) }
`)
	s.Write("cmd/job/main.go", `package main
import ("example.test/app/lib"; "os")
func main() { what, _ := os.ReadFile(os.Getenv("KO_DATA_PATH") + "/what"); lib.Do(string(what)) }
`)
	s.Write("cmd/job/kodata/what", "data")
	s.Write("app.yaml", `apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: app, image: 'app:dev', env: [{name: WHAT, value: first}], securityContext: {readOnlyRootFilesystem: true}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: 'ko://example.test/app/cmd/job'}]}}}
`)
	s.Write("roll.sh", `#!/bin/sh -e
test -n "$KUBECONFIG"
kubectl set env deployment/app WHAT=second
kubectl rollout status deployment/app --timeout=3m
`)
	s.Write("kubetest.yaml", "images: {'app:dev': '.:/app'}\nsteps: [{apply: app.yaml}, {name: roll, test: ./roll.sh}]\n")
	return s
}

func podsOfImages(t *testing.T, s *clitest.Sandbox, dir string) map[string]int {
	var result events.Result
	if err := json.Unmarshal([]byte(s.Read(dir+"/result.json")), &result); err != nil {
		t.Fatal(err)
	}
	pods := map[string]int{}
	for _, image := range result.Images {
		if !strings.HasPrefix(image.ID, "sha256:") {
			t.Errorf("%s has the ID %q", image.Name, image.ID)
		}
		pods[image.Name] = image.Pods
	}
	return pods
}

// coverPods leaves the cluster up.
func coverPods(t *testing.T, s *clitest.Sandbox, cluster ...string) {
	s.Run(append(cluster, "--up", "--test", "--cover", "--dump=covered")...).Expect(0)
	profile := s.Read("covered/coverage.out")
	for line, count := range map[string]string{"3": "1", "4": "1", "5": "1", "6": "0"} {
		if !regexp.MustCompile(`(?m)^example.test/app/lib/lib.go:` + line + `\..* ` + count + `$`).MatchString(profile) {
			t.Errorf("want line %s executed %s times in:\n%s", line, count, profile)
		}
	}
	expectInReport(t, s, "covered", "example.test/app/lib", "80.0%")
	if pods := podsOfImages(t, s, "covered"); len(pods) != 2 || pods["app:dev"] != 2 || pods["ko://example.test/app/cmd/job"] != 1 {
		t.Errorf("the pods of the images are %v", pods)
	}
}

func TestImagesAreCoveredAndCountedOnLocal(t *testing.T) {
	t.Parallel()
	s := imageProject(t)
	coverPods(t, s, "--nodes=1")
	idle := []string{"--test", "--cover", "--image=app:dev=.:/app", "--image=idle=.:/idle"}
	s.Run(append(idle, "--dump=all")...).Expect(1, "no pod ran the image idle")
	s.Run(append(idle, "--dump=some", "--focus=roll", "--down")...).Expect(0, "no pod ran the image idle")
	s.AssertClean()
}

// Package operator_test runs kubetest on operators, as their maintainers would.
package operator_test

import (
	"html"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/operatortest"
)

func TestEachMistakeShowsItsCauseInTheReport(t *testing.T) {
	t.Parallel()
	s := operatortest.Example(t)
	s.Run("--up").Expect(0)
	for _, mistake := range []struct {
		name, file, old, now string
		causes               []string
		// waits says that the mistake might still come right, so that only the timeout would end the step.
		waits bool
	}{
		{"image", "manager", "controller:latest", "controler:latest",
			[]string{"image controler:latest", "--image gave only controller:latest"}, false},
		{"command", "manager", "[/manager]", "[/managr]", []string{"/managr: no such file"}, false},
		{"flag", "manager", "--leader-elect", "--leader-select", []string{"flag provided but not defined: -leader-select"}, false},
		{"probe path", "manager", "/readyz", "/ready", []string{"statuscode: 404", "probes ask for /ready"}, true},
		{"Secret name", "manager", "webhook-certificate", "webhook-cert", []string{"does not exist", "make webhook-certificate"}, true},
	} {
		undo := operatortest.Edit(t, s, "config/"+mistake.file+".yaml", mistake.old, mistake.now)
		run, code := s.Start("--test", "--dump="+mistake.name), 1
		if mistake.waits {
			run.AwaitOutput(mistake.causes[1])
			run.Signal(syscall.SIGINT)
			code = 130
		}
		run.Wait().Expect(code, mistake.causes...)
		expectInReport(t, s, mistake.name, mistake.causes...)
		undo()
	}
	s.Run("--test", "--down", "--dump=mended").Expect(0, "3 passed")
	s.AssertClean()
}

// The operator is ready without the rule, so it is a test that fails, and the operator's log that says why.
func TestAMissingRuleShowsInTheReport(t *testing.T) {
	t.Parallel()
	s := operatortest.Example(t)
	operatortest.Edit(t, s, "config/rbac.yaml", "watch, create, update", "watch, update")
	s.Write("smoke.sh", `#!/bin/sh -e
test -n "$KUBECONFIG"
echo '{"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": {"name": "a"}, "spec": {"who": "a"}}' | kubectl create -f -
until kubectl get configmap a || kubectl logs --namespace=greeter deployment/manager | grep -q forbidden; do sleep 0.2; done
kubectl get configmap a
`)
	if err := os.Remove(s.Path("kubetest.yaml")); err != nil {
		t.Fatal(err)
	}
	s.Run("--up", "--down", "--image", "controller:latest=./cmd:/manager", "--addons=certificates",
		"--apply=config", "--", "./smoke.sh").Expect(1)
	expectInReport(t, s, "_artifacts", "configmaps is forbidden", "system:serviceaccount:greeter:manager")
	s.AssertClean()
}

func TestTheEditLoopOnLocal(t *testing.T) {
	t.Parallel()
	editLoop(t, operatortest.Example(t))
}

func TestAKilledRunnerLeavesNoOperator(t *testing.T) {
	t.Parallel()
	s := operatortest.Example(t)
	operatortest.Edit(t, s, "kubetest.yaml", "suite: ./e2e", "test: [sh, -c, 'touch started; exec sleep 600']")
	operatortest.Edit(t, s, "config/manager.yaml", "command: [/manager]",
		"command: [/manager]\n          env: [{name: MARK, value: '"+s.Dir+"'}]")
	run := s.Start("--up", "--test", "--down")
	run.Await("the test to start", func() bool { _, err := os.Stat(s.Path("started")); return err == nil })
	// A container inherits nothing of our environment, so the sandbox does not know it as its own.
	if len(withVariable(t, "MARK="+s.Dir)) == 0 {
		t.Fatal("the operator does not run")
	}
	run.Signal(syscall.SIGKILL)
	clitest.Eventually(t, "all processes to end", func() bool { return len(withVariable(t, "MARK="+s.Dir))+len(s.Processes()) == 0 })
	s.AssertClean()
}

func withVariable(t *testing.T, entry string) (pids []int) {
	processes, err := os.ReadDir("/proc")
	if err != nil {
		t.Fatal(err)
	}
	for _, process := range processes {
		environment, _ := os.ReadFile("/proc/" + process.Name() + "/environ")
		if pid, err := strconv.Atoi(process.Name()); err == nil && slices.Contains(strings.Split(string(environment), "\x00"), entry) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func expectInReport(t *testing.T, s *clitest.Sandbox, dir string, texts ...string) {
	t.Helper()
	page := html.UnescapeString(s.Read(dir + "/report.html"))
	for _, text := range texts {
		if !strings.Contains(page, text) {
			t.Errorf("%s/report.html lacks %q", dir, text)
		}
	}
}

// editLoop passes with the example, and fails when the code of its webhook has been edited.
func editLoop(t *testing.T, s *clitest.Sandbox, up ...string) {
	s.Run(append(up, "--up", "--test")...).Expect(0, "3 passed")
	pod := func() string {
		return s.Run("exec", "--", "kubectl", "get", "pods", "--namespace=greeter", "--output=name").Expect(0, "pod/manager-").Stdout
	}
	before := pod()
	if s.Run("--test").Expect(0, "3 passed"); pod() != before {
		t.Error("a run without an edit replaced the operator's pod")
	}
	operatortest.Edit(t, s, "internal/greeting/webhook.go", "operator does not speak", "operator cannot say")
	s.Run("--test", "--down").Expect(1, "2 passed", `the operator cannot say "tlh"`)
	logs, err := filepath.Glob(s.Path("_artifacts/logs/cluster/pods/greeter/manager-*/*.log"))
	if len(logs) < 2 {
		t.Errorf("the logs of the replaced pod and of the new one are not both among %q: %v", logs, err)
	}
	s.AssertClean()
}

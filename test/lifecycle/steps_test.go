package lifecycle

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

const stepsFile = `deployment: stub
env: {WHO: job}
steps:
  - name: install
    run: [act, note install-$WHO]
    cleanup: [act, note uninstall-$WHO]
    env: {WHO: step}
  - name: first
    test: [act, note first-$WHO; eval "$FIRST"]
  - name: between
    run: [act, note between; eval "$BETWEEN"]
    cleanup: [act, note undo-between]
  - name: second
    test: [act, note second]
`

func withSteps(t *testing.T, env ...string) world {
	w := newWorld(t, env...)
	w.Write("kubetest.yaml", stepsFile)
	return w
}

// expectSteps compares the calls, less those of the stub that only mark an end or collect logs.
func (w world) expectSteps(want string) {
	w.t.Helper()
	calls := slices.DeleteFunc(w.calls(), func(call string) bool { return call == "logs" || strings.HasSuffix(call, "-end") })
	if got := strings.Join(calls, " "); got != want {
		w.t.Errorf("calls: %s\n want: %s", got, want)
	}
	w.Write(w.notes, "")
}

func statuses(result events.Result) string {
	var all []string
	for _, test := range result.Specs {
		all = append(all, strings.TrimSpace(test.Variant+" "+test.Step+" "+string(test.Status)))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func TestStepsRunInOrderAndAFailedTestStopsNone(t *testing.T) {
	w := withSteps(t, "FIRST=exit 1")
	w.Run("--up", "--test", "--down").Expect(1, "install", "between")
	w.expectCalls("up up-end install-step first-job between second logs logs-end undo-between uninstall-step down down-end")
	if got := statuses(w.expectReports(1)); got != "first failed, second passed" {
		t.Errorf("the tests are: %s", got)
	}
	page, cases := w.Read("_artifacts/report.html"), w.Read("_artifacts/junit_runner.xml")
	if !strings.Contains(page, "cleanup of install") || !strings.Contains(cases, `name="between"`) {
		t.Error("the reports do not show the steps by name")
	}
	w.assertNothingLeft()
}

func TestAKillDuringATestStillRunsTheCleanups(t *testing.T) {
	w := withSteps(t, "FIRST=hang")
	p := w.Start("--up", "--test", "--down")
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGKILL)
	p.Wait()
	w.awaitGuardian()
	w.expectSteps("up install-step first-job hanging uninstall-step down")
	if status := stepStatus(w.expectReports(3), "cleanup of install"); status != events.Passed {
		t.Errorf("the report shows the cleanup as %q", status)
	}
	w.assertNothingLeft()
}

func TestADownThatFindsNothingLeavesTheReportOfAFailure(t *testing.T) {
	w := newWorld(t, "ON_TEST=exit 1")
	w.Run(fullRun()...).Expect(1)
	w.Run("--down").Expect(0)
	if result := w.Result("_artifacts"); result.ExitCode != 1 {
		t.Errorf("the report says %s", result.Verdict)
	}
}

func TestCleanupsRunOnAClusterThatIsNotOurs(t *testing.T) {
	w := withSteps(t, "BETWEEN=sleep 600 & echo $! >>pids")
	kubeconfig, _, _ := apiServer(t, "theirs")
	w.Run("--deployment=existing", "--kubeconfig="+w.Write("theirs", kubeconfig), "--test").Expect(0)
	w.expectSteps("install-step first-job between second undo-between uninstall-step")
	w.assertNothingLeft()
}

func TestATestThatEditsItsKubeconfigMisleadsNobody(t *testing.T) {
	ours, _, _ := apiServer(t, "ours")
	other, requests, _ := apiServer(t, "other")
	w := withSteps(t, "HAS_API=true", `ON_UP=cp ours "$KUBECONFIG"`, `FIRST=cp other "$KUBECONFIG"`, `BETWEEN=cp "$KUBECONFIG" seen`)
	w.Write("ours", ours)
	w.Write("other", other)
	w.Run("--up", "--test", "--down").Expect(0)
	if requests.Load() > 0 || w.Read("seen") != ours {
		t.Errorf("the other cluster saw %d requests, and the next step %s", requests.Load(), w.Read("seen"))
	}
}

func TestAScriptOnStdinIsRunEveryTime(t *testing.T) {
	w := newWorld(t)
	for runs, flag := range map[int]string{1: "--repeat=1", 3: "--repeat=3"} {
		w.Write(w.notes, "")
		piped := func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(`echo script >>"$CALLS"; exit 1`) }
		w.StartWith(piped, "--deployment=stub", "--up", "--down", flag, "--", "sh").Wait().Expect(1)
		if w.count("script") != runs {
			t.Errorf("%s: calls: %v", flag, w.calls())
		}
	}
}

func TestExecPassesOnTheCommandsStatus(t *testing.T) {
	w := newWorld(t, "KUBECONFIG=production")
	w.Run("exec", "--", "act", "note ran").Expect(2, "no cluster is kept")
	w.Run("--deployment=stub", "--up").Expect(0)
	got, want := w.Run("exec", "--", "act", `echo "$KUBECONFIG"; exit 42`).Expect(42).Stdout, w.Run("kubeconfig").Stdout
	if got != want || w.count("ran") > 0 {
		t.Errorf("the command saw %q, want %q; calls: %v", got, want, w.calls())
	}
	w.Run("exec", "no-such-program").Expect(127)
}

package lifecycle

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

func TestDumpAndDownHaveBudgetsOfTheirOwn(t *testing.T) {
	w := newWorld(t, "ON_TEST="+deaf, `ON_LOGS=trap '' INT; hang`)
	w.Run(fullRun("--timeout="+ample, "--grace-period="+ample, "--dump-timeout="+ample)...).
		Expect(124, "--timeout of "+ample+" ran out during Test", "DumpClusterLogs did not finish within --dump-timeout")
	w.expectCalls("up up-end test hanging int logs hanging down down-end")
	if partial := w.Path("_artifacts/logs/cluster/node.log"); !exists(partial) {
		t.Error("the partial logs are gone")
	}
	w.expectReports(124)
	if failed := failures(w.junit("_artifacts/junit_runner.xml")); !slices.Contains(failed, "Timeout") {
		t.Errorf("failed cases: %v", failed)
	}
	w.assertNothingLeft()
}

func TestEveryCallToADeployerIsBounded(t *testing.T) {
	t.Parallel()
	for verb, want := range map[string]struct {
		flag string
		code int
		step string
	}{
		"DESCRIBE": {"--up-timeout", 124, "Up"},
		"UP":       {"--up-timeout", 124, "Up"},
		"LOGS":     {"--dump-timeout", 3, "DumpClusterLogs"},
		"DOWN":     {"--down-timeout", 4, "TearDown"},
	} {
		t.Run(verb, func(t *testing.T) {
			w := newWorld(t, "ON_"+verb+"="+deaf)
			w.Run(fullRun(want.flag+"=2s", "--grace-period=200ms")...).Expect(want.code, want.step+" did not finish within "+want.flag)
			w.expectReports(want.code)
			if verb != "DOWN" {
				w.assertNothingLeft()
			}
		})
	}
}

func TestAGoDeployerThatIgnoresCancellationIsLeftToTheGuardian(t *testing.T) {
	w := newWorldFor(t, slim(t))
	w.Run("--deployment=deaf", "--up", "--down", "--up-timeout="+ample, "--grace-period=0").Expect(4, "ignores cancellation")
	w.awaitGuardian()
	w.assertNothingLeft()
}

func TestAGoDeployerThatPanicsIsTornDown(t *testing.T) {
	w := newWorldFor(t, slim(t))
	w.Run("--deployment=panicky", "--up", "--down").Expect(3, "panic: out of order")
	w.assertNothingLeft()
}

func TestTheSuitesTimeoutFollowsFromTheRuns(t *testing.T) {
	w := newWorld(t)
	w.Run("--deployment=stub", "--up", "--test", "--down", suiteFlag(t), "--focus=notes its timeout", "--timeout=3h").Expect(0)
	if w.count("timeout=3h") != 1 {
		t.Errorf("calls: %v", w.calls())
	}
}

func TestATimeoutNamesTheHungSpecAndKeepsTheFinishedOnes(t *testing.T) {
	w := newWorld(t, "DEAF=1")
	outcome := w.Run("--deployment=stub", "--up", "--test", "--down", suiteFlag(t), "--timeout="+ample, "--grace-period=0")
	outcome.Expect(124, "running: the suite hangs")
	result := w.expectReports(124)
	if result.Verdict != "timed-out" || result.Count(events.Passed) != 3 || result.Count(events.NotRun) != 1 {
		t.Errorf("verdict %s, specs %+v", result.Verdict, result.Specs)
	}
	if failed := failures(w.junit("_artifacts/junit_specs.xml")); !strings.Contains(strings.Join(failed, "\n"), "the suite hangs") {
		t.Errorf("failed cases: %v", failed)
	}
	w.assertNothingLeft()
}

func TestUnderProwTheJobsTimeoutStartsTeardown(t *testing.T) {
	w := newWorld(t, "ON_TEST=hang", `JOB_SPEC={"decoration_config": {"timeout": "5s", "grace_period": "15s"}}`)
	w.Run(fullRun()...).Expect(124, "the Prow job's timeout")
	w.assertNothingLeft()
}

func TestProwsAbortCutsARunningDumpShort(t *testing.T) {
	w := newWorld(t, "ON_LOGS=hang", `JOB_SPEC={"decoration_config": {"timeout": "24h", "grace_period": "4s"}}`)
	p := w.Start(fullRun("--dump-timeout=1h")...)
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGINT)
	p.Wait().Expect(130, "before Prow kills the job")
	w.assertNothingLeft()
}

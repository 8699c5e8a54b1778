package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestTheGuardianFinishesAKilledRun(t *testing.T) {
	t.Parallel()
	for phase, calls := range map[string]string{
		"ON_UP":   "up hanging logs logs-end down down-end",
		"ON_TEST": "up up-end test hanging logs logs-end down down-end",
	} {
		t.Run(phase, func(t *testing.T) {
			w := newWorld(t, phase+"="+offspring+deaf)
			p := w.Start(fullRun()...)
			w.awaitCall(p, "hanging")
			p.SignalGroup(syscall.SIGKILL)
			p.Wait()
			w.awaitGuardian()
			w.expectCalls(calls)
			if result := w.expectReports(3); stepStatus(result, "TearDown") != events.Passed {
				t.Errorf("steps: %+v", result.Steps)
			}
			w.assertNothingLeft()
		})
	}
}

func TestARunIsGuardedUntilItHasLeftTheLedger(t *testing.T) {
	w := newWorld(t, "ON_DOWN=note hanging; await gate")
	p := w.Start(fullRun()...)
	w.awaitCall(p, "hanging")
	isGuardian := func(pid int) bool {
		args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.Contains(string(args), "\x00guardian\x00")
	}
	pids := w.Processes()
	guardian := pids[slices.IndexFunc(pids, isGuardian)]
	w.Write("gate", "")
	for isGuardian(guardian) {
		time.Sleep(200 * time.Microsecond) // the runner has only milliseconds left
	}
	p.Signal(syscall.SIGKILL)
	p.Wait()
	w.awaitGuardian()
	w.assertNothingLeft()
}

func TestTheGuardianKeepsWhatWasToStay(t *testing.T) {
	w := newWorld(t, "ON_TEST=hang")
	p := w.Start("--deployment=stub", "--up", "--cluster=mine", "--test-cmd=stub-test")
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGKILL)
	p.Wait()
	w.awaitGuardian()
	w.Run("sweep").Expect(0)
	w.Run("clusters").Expect(0, "mine", "kept")
	if w.count("down") > 0 {
		t.Errorf("calls: %v", w.calls())
	}
}

// killOurs kills, by pid, every kubetest process of the sandbox: the runner, its guardian and its supervisors.
func (w world) killOurs(spare []int) {
	pids := slices.DeleteFunc(w.Processes(), func(pid int) bool {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return program != w.Binary || slices.Contains(spare, pid)
	})
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range pids {
			_ = syscall.Kill(pid, sig)
		}
	}
	clitest.Eventually(w.t, "them to die", func() bool {
		return !slices.ContainsFunc(w.Processes(), func(pid int) bool { return slices.Contains(pids, pid) })
	})
}

func TestSweepRemovesOrphansAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"ON_UP", "ON_TEST"} {
		t.Run(phase, func(t *testing.T) {
			w := newWorld(t)
			w.Write("cloud/foreign", "")
			w.Run("--deployment=stub", "--up", "--cluster=kept", "--dump=kept").Expect(0)
			w.setenv("ON_TEST=note waiting; await gate")
			live := w.Start(fullRun("--cluster=live", "--dump=live")...)
			w.awaitCall(live, "waiting")
			spare := w.Processes()

			// Nothing that the step started may live when Down begins.
			w.setenv(phase+`=setsid sh -c 'while :; do : >"$CLOUD/orphan"; sleep 0.05; done' & hang`,
				`ON_DOWN=rm -f "$CLOUD/$KUBETEST_CLUSTER"; sleep 0.3; [ ! -e "$CLOUD/$KUBETEST_CLUSTER" ] || note beside`)
			doomed := w.Start(fullRun("--cluster=orphan")...)
			w.awaitCall(doomed, "hanging")
			w.killOurs(spare)
			doomed.Wait()

			preview := w.Run("sweep", "--dry-run").Expect(0).Stdout
			if preview != "would remove orphan (stub): its run died\n" || len(w.cloud()) != 4 {
				t.Errorf("the preview is %q, and the clusters are %v", preview, w.cloud())
			}
			w.Run("sweep").Expect(0, "removed orphan")
			if got := strings.Join(w.cloud(), " "); got != "foreign kept live" || w.count("beside") > 0 {
				t.Errorf("clusters after the sweep: %s; calls: %v", got, w.calls())
			}
			w.expectReports(3)

			w.Write("gate", "")
			live.Wait().Expect(0)
			w.Run("--down").Expect(0)
			if err := os.Remove(w.Path("cloud/foreign")); err != nil {
				t.Error(err)
			}
			w.assertNothingLeft()
		})
	}
}

func TestSweepRemovesAKeptClusterOnlyOnceItExpires(t *testing.T) {
	w := newWorld(t, "ON_TEST=exit 1")
	w.Run(fullRun("--keep-on-failure", "--cluster=lasting", "--ttl=1h")...).Expect(1)
	w.Run(fullRun("--keep-on-failure", "--cluster=brief", "--ttl=1ms")...).Expect(1, "kubetest --down --cluster=brief")
	w.Run("sweep").Expect(0, "removed brief (stub): it expired")
	if got := strings.Join(w.cloud(), " "); got != "lasting" {
		t.Errorf("clusters: %s", got)
	}
	w.setenv("ON_TEST=")
	w.Run(fullRun("--keep-on-failure", "--cluster=passing")...).Expect(0)
	if got := strings.Join(w.cloud(), " "); got != "lasting" {
		t.Errorf("clusters after a run that passed: %s", got)
	}
}

func TestAFailedDownIsRetried(t *testing.T) {
	w := newWorld(t, `ON_DOWN=[ -e tried ] || { : >tried; exit 1; }`)
	w.Run(fullRun()...).Expect(0, "tried again")
	w.assertNothingLeft()
}

func TestAFailedDownKeepsItsRecordForASweep(t *testing.T) {
	w := newWorld(t, "ON_DOWN=echo quota service is down; exit 1")
	w.Run(fullRun("--cluster=stubborn")...).Expect(4, "quota service is down", "kubetest sweep")
	w.Run("clusters").Expect(0, "stubborn", "leaked")
	w.Run("sweep").Expect(4, "could not remove stubborn")
	w.setenv("ON_DOWN=")
	w.Run("sweep").Expect(0, "removed stubborn")
	w.assertNothingLeft()
}

func TestAFailedUpIsDumpedThenRemoved(t *testing.T) {
	w := newWorld(t, "ON_UP="+offspring+`echo half-built >"$CLOUD/$KUBETEST_CLUSTER"; echo no capacity; exit 1`)
	w.Run("--deployment=stub", "--up").Expect(3, "no capacity")
	w.expectCalls("up logs logs-end down down-end")
	if log := w.Read("_artifacts/logs/cluster/node.log"); log != "half-built\n" {
		t.Errorf("the node's log is %q", log)
	}
	w.assertNothingLeft()
}

func TestARecordThatCannotBeReadIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	record := w.Write(filepath.Join(w.Home, "clusters/future/record.json"), `{"schema": 99}`)
	w.Run("sweep").Expect(3, "newer kubetest")
	w.Run("--down", "--cluster=future").Expect(2, "newer kubetest")
	if err := os.Remove(record); err != nil {
		t.Error(err)
	}
}

func TestTheGuardianKeepsAFailedRunsClusterOnceTheRunnerWouldHave(t *testing.T) {
	w := newWorld(t, "ON_UP=exit 1", "ON_LOGS=[ -e once ] || { : >once; hang; }")
	p := w.Start(fullRun("--keep-on-failure")...)
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGKILL)
	p.Wait()
	w.awaitGuardian()
	w.Run("clusters").Expect(0, "broken")
	if w.count("down") > 0 {
		t.Errorf("calls: %v", w.calls())
	}
}

func TestACommandThatWaitsForTheGuardianSaysSoAndCanBeInterrupted(t *testing.T) {
	w := newWorld(t, "ON_TEST=hang", "ON_DOWN=await gate")
	p := w.Start(fullRun()...)
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGKILL)
	p.Wait()
	clitest.Eventually(t, "the guardian's Down", func() bool { return w.count("down") > 0 })
	waiting := w.Start("--down", "--dump=other")
	waiting.AwaitOutput("waiting for its teardown")
	waiting.Signal(syscall.SIGTERM)
	waiting.Wait().Expect(143)
	w.Write("gate", "")
	w.awaitGuardian()
	w.assertNothingLeft()
}

func TestASignalLetsASweepFinishItsRemovals(t *testing.T) {
	w := newWorld(t, "ON_DOWN=note hanging; await gate")
	w.Run("--deployment=stub", "--up", "--ttl=1ms").Expect(0)
	p := w.Start("sweep")
	w.awaitCall(p, "hanging")
	p.SignalGroup(syscall.SIGINT)
	p.AwaitOutput("finishing the removals")
	w.Write("gate", "")
	p.Wait().Expect(130, "removed")
	w.assertNothingLeft()
}

func TestSweepRemovesAClusterWhoseRunCouldNotSaveItsRecord(t *testing.T) {
	w := newWorld(t, "ON_TEST=hang")
	p := w.Start(fullRun()...)
	w.awaitCall(p, "hanging")
	w.killOurs(nil)
	p.Wait()
	if err := os.RemoveAll(filepath.Join(w.Home, "runs")); err != nil {
		t.Fatal(err)
	}
	w.Run("sweep").Expect(0, "removed")
	if len(w.cloud()) > 0 || len(w.Clusters()) > 0 {
		t.Errorf("clusters %v, records %v", w.cloud(), w.Clusters())
	}
}

func TestDownWorksWhenTheLedgerTakesNoNewRun(t *testing.T) {
	w := newWorld(t)
	w.Run("--deployment=stub", "--up").Expect(0)
	runs := filepath.Join(w.Home, "runs")
	if err := os.Remove(runs); err != nil {
		t.Fatal(err)
	}
	w.Write(runs, "a file in the way, which fails as a full disk does")
	w.Run("--deployment=stub", "--up").Expect(3, "KUBETEST_HOME")
	w.Run("--down").Expect(0)
	w.assertNothingLeft()
}

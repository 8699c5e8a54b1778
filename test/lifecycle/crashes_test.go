package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rig"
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
	rig.Eventually(w.t, "them to die", func() bool {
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

			w.setenv(phase + "=setsid sleep 600 & echo $! >>pids; hang")
			doomed := w.Start(fullRun("--cluster=orphan")...)
			w.awaitCall(doomed, "hanging")
			w.killOurs(spare)
			doomed.Wait()

			if preview := w.Run("sweep", "--dry-run").Expect(0).Stdout; preview != "would remove orphan (stub): its run died\n" || len(w.cloud()) != 4 {
				t.Errorf("the preview is %q, and the clusters are %v", preview, w.cloud())
			}
			w.Run("sweep").Expect(0, "removed orphan")
			if got := strings.Join(w.cloud(), " "); got != "foreign kept live" {
				t.Errorf("clusters after the sweep: %s", got)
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
	w.Run(fullRun("--keep-on-failure", "--cluster=brief", "--ttl=1ms")...).Expect(1, "kubetest --down --cluster=brief")
	w.Run(fullRun("--keep-on-failure", "--cluster=lasting", "--ttl=1h")...).Expect(1)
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

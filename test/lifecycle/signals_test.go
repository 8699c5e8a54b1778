package lifecycle

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	polite = `trap 'note int; exit 0' INT; hang`
	deaf   = `trap 'note int' INT; hang`
)

// outlastBurst is the one wait that is for time itself: closer signals count as one.
func outlastBurst() { time.Sleep(1100 * time.Millisecond) }

func TestASignalInAnyPhaseEndsInOneTeardown(t *testing.T) {
	t.Parallel()
	const gated = `note hanging; await gate`
	phases := []struct{ env, calls string }{
		{"ON_UP=" + polite, "up hanging int logs logs-end down down-end"},
		{"ON_TEST=" + polite, "up up-end test hanging int logs logs-end down down-end"},
		{"ON_LOGS=" + gated, "up up-end test test-end logs hanging logs-end down down-end"},
		{"ON_DOWN=" + gated, "up up-end test test-end logs logs-end down hanging down-end"},
	}
	for _, phase := range phases {
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			for target, send := range map[string]func(*clitest.Process, syscall.Signal){
				"pid": (*clitest.Process).Signal, "group": (*clitest.Process).SignalGroup,
			} {
				t.Run(fmt.Sprintf("%.7s %v to the %s", phase.env, sig, target), func(t *testing.T) {
					w := newWorld(t, phase.env)
					p := w.Start(fullRun()...)
					w.awaitCall(p, "hanging")
					send(p, sig)
					p.AwaitOutput("Another Ctrl-C")
					w.Write("gate", "")
					p.Wait().Expect(128+int(sig), "interrupted by SIG")
					w.expectCalls(phase.calls)
					w.expectReports(128 + int(sig))
					w.assertNothingLeft()
				})
			}
		}
	}
}

func TestNoDescendantSurvivesAnInterrupt(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"ON_UP", "ON_TEST"} {
		t.Run(phase, func(t *testing.T) {
			w := newWorld(t, phase+"="+offspring+deaf)
			p := w.Start(fullRun("--grace-period=" + ample)...)
			w.awaitCall(p, "hanging")
			p.SignalGroup(syscall.SIGINT)
			p.Wait().Expect(130, "has "+ample+" to clean up")
			if w.count("int") != 1 || len(strings.Fields(w.Read("pids"))) != 2 {
				t.Errorf("want one SIGINT and two descendants; calls %v, pids %q", w.calls(), w.Read("pids"))
			}
			w.assertNothingLeft()
		})
	}
}

func TestASecondSignalKillsTheStepAndSkipsTheDump(t *testing.T) {
	w := newWorld(t, "ON_TEST="+deaf)
	p := w.Start(fullRun("--grace-period=1h")...)
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGTERM)
	w.awaitCall(p, "int")
	outlastBurst()
	p.Signal(syscall.SIGINT)
	p.Wait().Expect(143, "returns the prompt")
	w.expectCalls("up up-end test hanging int down down-end")
	w.assertNothingLeft()
}

// signalThrice interrupts a run that is in Down.
func signalThrice(w world) *clitest.Process {
	w.setenv(`ON_DOWN=note hanging; await gate`)
	p := w.Start(fullRun()...)
	w.awaitCall(p, "hanging")
	for _, answer := range []string{"Another Ctrl-C kills", "skipping the log dump"} {
		p.Signal(syscall.SIGINT)
		p.AwaitOutput(answer)
		outlastBurst()
	}
	p.Signal(syscall.SIGINT)
	return p
}

func TestAThirdSignalLeavesDownToTheGuardian(t *testing.T) {
	w := newWorld(t)
	signalThrice(w).Wait().Expect(130, "to the guardian")
	if len(w.cloud()) != 1 {
		t.Fatal("the cluster went before Down was let through")
	}
	w.Write("gate", "")
	w.awaitGuardian()
	w.expectReports(130)
	w.assertNothingLeft()
}

func TestUnderProwNoSignalStopsDown(t *testing.T) {
	w := newWorld(t, "PROW_JOB_ID=1")
	p := signalThrice(w)
	p.AwaitOutput("the guardian would die")
	w.Write("gate", "")
	p.Wait().Expect(130)
	w.expectCalls("up up-end test test-end logs logs-end down hanging down-end")
	w.assertNothingLeft()
}

func TestGinkgoCleansUpAndReportsOnAnInterrupt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		processes string
		lag       bool
	}{"one process": {"1", false}, "two": {"2", false}, "the second is still starting": {"2", true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if c.lag {
				w.setenv("LAG_UNTIL=" + w.Path("gate"))
			}
			p := w.Start("--deployment=stub", "--up", "--test", "--down", suiteFlag(t),
				"--ginkgo-parallel="+c.processes, "--grace-period=1h")
			w.awaitCall(p, "hanging")
			p.SignalGroup(syscall.SIGINT)
			p.AwaitOutput("stopping:")
			w.Write("gate", "")
			p.Wait().Expect(130)
			result := w.expectReports(130)
			if w.count("cleanup") != 1 || result.Count(events.Passed) != 3 || result.Count(events.NotRun) != 1 {
				t.Errorf("calls %v, specs %+v", w.calls(), result.Specs)
			}
			w.assertNothingLeft()
		})
	}
}

func TestAClosedConsoleDoesNotStopTeardown(t *testing.T) {
	w := newWorld(t, `ON_TEST=note hanging; await gate; echo more`)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	p := w.StartWith(func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = writer, writer }, fullRun("-v", "--output=json")...)
	w.awaitCall(p, "hanging")
	_, _ = reader.Close(), writer.Close()
	w.Write("gate", "")
	p.Wait().Expect(0)
	w.expectReports(0)
	w.assertNothingLeft()
}

func TestAStrayThatHoldsTheOutputIsKilledAndNamed(t *testing.T) {
	w := newWorld(t, "ON_TEST="+offspring+"echo last words")
	w.Run(fullRun()...).Expect(0, "sleep")
	if log := w.Read("_artifacts/logs/Test.log"); !strings.Contains(log, "last words") {
		t.Errorf("the log lacks the test's output: %q", log)
	}
	w.assertNothingLeft()
}

func TestAnInterruptRemovesOnlyWhatWasToGo(t *testing.T) {
	w := newWorld(t, "ON_TEST="+polite)
	p := w.Start("--deployment=stub", "--up", "--cluster=mine", "--test-cmd=stub-test")
	w.awaitCall(p, "hanging")
	p.Signal(syscall.SIGINT)
	p.Wait().Expect(130, "kubetest --down --cluster=mine", "kubeconfig")
	w.expectCalls("up up-end test hanging int logs logs-end")
}

package lifecycle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/clitest"
)

var (
	rounds = flag.Int("rounds", 20, "rounds of TestChaos")
	seed   = flag.Uint64("seed", 1, "seed of TestChaos")
)

// TestChaos sends a run a random signal at a random moment: some time after a random call has begun.
func TestChaos(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGQUIT}
	moments := []string{"", "", "up", "up-end", "set-up", "test", "test-end", "logs", "logs-end", "cleanup", "down", "down-end"}
	for round := range *rounds {
		random := rand.New(rand.NewPCG(*seed, uint64(round)))
		sig, moment, toGroup := signals[random.IntN(len(signals))], moments[random.IntN(len(moments))], random.IntN(2) == 0
		delay, fails := time.Duration(random.IntN(40_000))*time.Microsecond, random.IntN(3) == 0
		if moment == "" {
			delay *= 5
		}
		spares := random.IntN(3) == 0
		t.Run(fmt.Sprintf("%d %v %v after %q spares %t", round, sig, delay, moment, spares), func(t *testing.T) {
			w := newWorld(t, "ON_UP=sleep 600 & echo $! >>pids; sleep 0.02", "ON_TEST="+offspring,
				"ON_LOGS=sleep 0.02", "ON_DOWN=sleep 0.02")
			if fails {
				w.setenv("ON_TEST=" + offspring + "note test-end; exit 1")
			}
			w.Write("kubetest.yaml", "steps: [{run: [act, note set-up], cleanup: [act, note cleanup]}]")
			if spares {
				w.chaosWithSpares(sig, moment, delay, toGroup)
				return
			}
			p := w.Start(fullRun("--grace-period=1s")...)
			code := w.strike(p, sig, moment, delay, toGroup)
			handled := sig != syscall.SIGKILL && sig != syscall.SIGQUIT && code >= 0
			if !handled {
				w.awaitGuardian()
			}
			if len(w.calls()) == 0 {
				w.Run("sweep").Expect(0) // it may have died before its guardian was born
			}
			w.assertNothingLeft()
			w.checkChaosOutcome(code, sig, handled, fails)
		})
	}
}

// strike signals the run some time after a call has begun, and returns its exit code.
func (w world) strike(p *clitest.Process, sig syscall.Signal, moment string, delay time.Duration, toGroup bool) int {
	if moment != "" {
		w.awaitCall(p, moment)
	}
	time.Sleep(delay)
	if toGroup {
		p.SignalGroup(sig)
	} else {
		p.Signal(sig)
	}
	return p.Wait().Code
}

// chaosWithSpares strikes a run that takes one spare, which may still be coming up, and leaves another.
func (w world) chaosWithSpares(sig syscall.Signal, moment string, delay time.Duration, toGroup bool) {
	w.setenv(`ON_TEST=mkdir "used-$KUBETEST_CLUSTER" || note reused`)
	w.Run(fullRun("--spare")...).Expect(0)
	w.Write(w.notes, "")
	if strings.HasPrefix(moment, "up") {
		moment = "" // the spare's Up may be over
	}
	w.strike(w.Start(fullRun("--spare", "--grace-period=1s")...), sig, moment, delay, toGroup)
	w.Run("sweep") // it waits for the guardian
	w.Run("--down", "--all").Expect(0)
	w.awaitGuardian()
	w.Run("sweep").Expect(0)
	w.assertNothingLeft()
	if w.count("reused") > 0 {
		w.t.Errorf("a spare had been used: %v", w.calls())
	}
}

func (w world) checkChaosOutcome(code int, sig syscall.Signal, handled, fails bool) {
	calls := w.calls()
	if cleanup := slices.Index(calls, "cleanup"); w.count("set-up") > 0 && (cleanup < 0 || cleanup > slices.Index(calls, "down")) {
		w.t.Errorf("the set-up was not undone before Down: %v", calls)
	}
	isEnd := func(c string) bool { return c == "up-end" || c == "test-end" }
	if down := slices.Index(calls, "down"); down >= 0 && slices.ContainsFunc(calls[down:], isEnd) {
		w.t.Errorf("Down ran beside an earlier step: %v", calls)
	}
	if handled && (w.count("down") > 1 || w.count("down") < w.count("up")) {
		w.t.Errorf("Down did not run exactly once: %v", calls)
	}
	if !exists(w.Path("_artifacts/result.json")) {
		if len(calls) > 0 || code == 0 {
			w.t.Errorf("exit code %d and no report, after the calls %v", code, calls)
		}
		return
	}
	result := w.Result("_artifacts")
	w.expectReports(result.ExitCode)
	if result.ExitCode == 0 && (fails || w.count("test-end") == 0 || w.count("down-end") == 0) {
		w.t.Errorf("a false pass, after the calls %v", calls)
	}
	if handled && (code != result.ExitCode || !slices.Contains([]int{0, 1, 128 + int(sig)}, code)) {
		w.t.Errorf("exit code %d, and result.json says %d", code, result.ExitCode)
	}
}

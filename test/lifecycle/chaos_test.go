package lifecycle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"
)

var (
	rounds = flag.Int("rounds", 20, "rounds of TestChaos")
	seed   = flag.Uint64("seed", 1, "seed of TestChaos")
)

// TestChaos sends a run a random signal at a random moment: some time after a random call has begun.
func TestChaos(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGQUIT}
	moments := []string{"", "", "up", "up-end", "test", "test-end", "logs", "logs-end", "down", "down-end"}
	for round := range *rounds {
		random := rand.New(rand.NewPCG(*seed, uint64(round)))
		sig, moment, toGroup := signals[random.IntN(len(signals))], moments[random.IntN(len(moments))], random.IntN(2) == 0
		delay, fails := time.Duration(random.IntN(40_000))*time.Microsecond, random.IntN(3) == 0
		if moment == "" {
			delay *= 5
		}
		t.Run(fmt.Sprintf("%d %v %v after %q", round, sig, delay, moment), func(t *testing.T) {
			w := newWorld(t, "ON_UP=sleep 600 & echo $! >>pids; sleep 0.02", "ON_TEST="+offspring, "ON_LOGS=sleep 0.02", "ON_DOWN=sleep 0.02")
			if fails {
				w.setenv("ON_TEST=" + offspring + "note test-end; exit 1")
			}
			p := w.Start(fullRun("--grace-period=1s")...)
			if moment != "" {
				w.awaitCall(p, moment)
			}
			time.Sleep(delay)
			if toGroup {
				p.SignalGroup(sig)
			} else {
				p.Signal(sig)
			}
			code := p.Wait().Code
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

func (w world) checkChaosOutcome(code int, sig syscall.Signal, handled, fails bool) {
	calls := w.calls()
	if down := slices.Index(calls, "down"); down >= 0 && slices.ContainsFunc(calls[down:], func(c string) bool { return c == "up-end" || c == "test-end" }) {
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

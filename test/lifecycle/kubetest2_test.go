package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/kubetest2test"
)

// newKubetest2World has a kubetest2 deployer that keeps its lease in memory.
func newKubetest2World(t *testing.T, env ...string) world {
	w := newWorld(t, env...)
	w.Write(filepath.Join(w.Bin, "kubetest2-standin"), kubetest2test.Program)
	w.setenv("HOME=" + w.Dir)
	return w
}

func kubetest2Run(more ...string) []string {
	return append([]string{"--deployment=kubetest2-standin", "--up", "--down", "--test-cmd=stub-test"}, more...)
}

// TestChaosOnKubetest2 has a round for every five of TestChaos. The cloud is empty only if the first process ran Down.
func TestChaosOnKubetest2(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGKILL}
	moments := []string{"", "up", "up-end", "test", "test-end", "down"}
	for round := range *rounds / 5 {
		random := rand.New(rand.NewPCG(*seed, uint64(round)))
		sig, moment, toGroup := signals[random.IntN(len(signals))], moments[random.IntN(len(moments))], random.IntN(2) == 0
		delay := time.Duration(random.IntN(100_000)) * time.Microsecond
		t.Run(fmt.Sprintf("%d %v %v after %q", round, sig, delay, moment), func(t *testing.T) {
			w := newKubetest2World(t, "ON_UP=sleep 0.2", "ON_TEST="+offspring, "ON_DOWN=sleep 0.05")
			code := w.strike(w.Start(kubetest2Run("--grace-period=1s")...), sig, moment, delay, toGroup)
			w.awaitGuardian()
			if len(w.calls()) == 0 {
				w.Run("sweep").Expect(0) // it may have died before its guardian was born
			}
			w.assertNothingLeft()
			if code == 0 && (w.count("test-end") == 0 || w.count("down-end") == 0) {
				t.Errorf("a false pass, after the calls %v", w.calls())
			}
		})
	}
}

func TestAKubetest2ClusterIsKeptWithItsProgram(t *testing.T) {
	w := newKubetest2World(t, `ON_TEST=test -e "$STANDIN_CLUSTER" || exit 1`)
	w.Run("--deployment=kubetest2-standin", "--option=args=--cluster-name='my cluster'", "--up").Expect(0)
	w.Run("--test-cmd=stub-test").Expect(0)
	w.Run("--down").Expect(0)
	w.expectCalls("up up-end test test-end down down-end")
	w.assertNothingLeft()
	if w.Read("_artifacts/logs/cluster/node.log") == "" {
		t.Error("the logs that the program's Down wrote are lost")
	}
}

func TestAFailedDownOfKubetest2IsALeak(t *testing.T) {
	w := newKubetest2World(t, "ON_DOWN=false")
	w.Run(kubetest2Run()...).Expect(4, "Down went wrong")
	w.setenv("ON_DOWN=")
	w.Run("sweep").Expect(0)
	w.expectCalls("up up-end test test-end down down down-end")
}

func TestAMissingKubetest2ProgramIsWrongUsage(t *testing.T) {
	w := newWorld(t)
	w.Run("--deployment=kubetest2-absent", "--up", "--down", "--", "true").Expect(2,
		"go install sigs.k8s.io/kubetest2/kubetest2-absent@latest")
	w.assertNothingLeft()
}

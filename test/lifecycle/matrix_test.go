package lifecycle

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestVariantsRunSideBySideAndFailAlone(t *testing.T) {
	w := newWorld(t,
		`ON_UP=case $KUBETEST_OPTIONS in *broken*) exit 1; esac`,
		`ON_TEST=: >"$MODE"; await good; await bad; [ "$MODE" = good ] || [ -e mended ] || exit 1`)
	matrix := fullRun("--matrix=MODE=good,bad", "--matrix=size=small,broken", "--matrix-parallel=4")
	if code := w.Run(matrix...).Code; code != 1 && code != 3 { // whichever failure came first
		t.Errorf("exit %d", code)
	}
	result := w.Result("_artifacts")
	var verdicts []string
	for _, variant := range result.Variants {
		verdicts = append(verdicts, variant.Name+" "+variant.Verdict)
	}
	const want = "MODE=good,size=small passed; MODE=good,size=broken infrastructure; " +
		"MODE=bad,size=small failed; MODE=bad,size=broken infrastructure"
	if got := strings.Join(verdicts, "; "); got != want {
		t.Errorf("the variants are: %s", got)
	}
	w.assertNothingLeft()

	w.Write("mended", "")
	w.setenv("ON_UP=")
	w.Run(append(matrix, "--rerun-failed=_artifacts", "--dump=again")...).Expect(0)
	got := statuses(w.Result("again"))
	if got != "MODE=bad,size=broken Test passed, MODE=bad,size=small Test passed, MODE=good,size=broken Test passed" {
		t.Errorf("the rerun has: %s", got)
	}
}

func TestThePhasesOfAMatrixFindTheirOwnClusters(t *testing.T) {
	w := newWorld(t)
	w.Write("kubetest.yaml", "deployment: stub\ncluster: ''\nmatrix: {N: [1, 2]}\n"+
		"steps:\n- run: [act, 'echo $N >$KUBETEST_CLUSTER']\n- test: [act, 'grep -x $N $KUBETEST_CLUSTER']")
	w.Run("--up").Expect(0)
	w.Run("--test").Expect(0)
	if got := statuses(w.Result("_artifacts")); got != "N=1 test act passed, N=2 test act passed" || len(w.cloud()) != 2 {
		t.Errorf("the tests are %s, on %v", got, w.cloud())
	}
	w.Run("--down").Expect(0)
	w.assertNothingLeft()
}

func TestASignalTakesEveryVariantDown(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			w := newWorld(t, "ON_TEST=hang")
			p := w.Start(fullRun("--matrix=N=1,2,3", "--matrix-parallel=2")...)
			p.Await("two tests", func() bool { return w.count("hanging") == 2 })
			p.Signal(sig)
			p.Wait()
			w.awaitGuardian()
			result := w.Result("_artifacts")
			if w.count("up") != 2 || result.ExitCode != map[bool]int{true: 130, false: 3}[sig == syscall.SIGINT] {
				t.Errorf("the report has exit code %d, after the calls %v", result.ExitCode, w.calls())
			}
			w.assertNothingLeft()
		})
	}
}

func TestDownRemovesTheKeptClusterOfEveryVariantThatItNames(t *testing.T) {
	w := newWorld(t, `ON_TEST=[ "$N" != 1 ] || [ -e mended ] || exit 1`)
	w.Run("--deployment=stub", "--up", "--matrix=N=1,2,3", "--", "stub-test").Expect(1)
	w.Run("--down", "--matrix=N=3", "--dump=down").Expect(0)
	if len(w.cloud()) != 2 {
		t.Errorf("the clusters are %v", w.cloud())
	}
	w.Write("mended", "")
	w.Run("--down", "--matrix=N=1,2", "--rerun-failed=_artifacts", "--dump=again", "--", "stub-test").Expect(0)
	w.assertNothingLeft()
}

func TestASignalRemovesTheKeptClustersOfVariantsThatHadNotBegun(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			w := newWorld(t, "ON_TEST=hang")
			w.Run("--deployment=stub", "--up", "--matrix=N=1,2").Expect(0)
			p := w.Start("--down", "--matrix=N=1,2", "--matrix-parallel=1", "--", "stub-test")
			w.awaitCall(p, "hanging")
			p.Signal(sig)
			if outcome := p.Wait(); sig == syscall.SIGINT {
				outcome.Expect(130)
			}
			w.awaitGuardian()
			w.assertNothingLeft()
		})
	}
}

func TestASecretInAMatrixIsNotInItsNames(t *testing.T) {
	w := newWorld(t, `ON_TEST=echo "saw $API_TOKEN"`)
	outcome := w.Run(fullRun("--matrix=API_TOKEN=hunter-one,hunter-two")...).Expect(0)
	if got := statuses(w.Result("_artifacts")); got != "API_TOKEN=secret-1 Test passed, API_TOKEN=secret-2 Test passed" {
		t.Errorf("the tests are %s", got)
	}
	err := filepath.WalkDir(w.Path("_artifacts"), func(path string, entry fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(path+string(text), "hunter") {
			t.Errorf("%s gives a secret away", path)
		}
		return err
	})
	if err != nil || strings.Contains(outcome.Stderr, "hunter") {
		t.Errorf("got %v, and the console shows:\n%s", err, outcome.Stderr)
	}
}

package lifecycle

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// spares waits until count spares are up and waiting, and returns their names.
func (w world) spares(count int) (names []string) {
	w.t.Helper()
	clitest.Eventually(w.t, "the spares", func() bool {
		var rows []struct{ Name, State, Expires string }
		if err := json.Unmarshal([]byte(w.Run("clusters", "-o", "json").Expect(0).Stdout), &rows); err != nil {
			w.t.Fatal(err)
		}
		names = nil
		for _, row := range rows {
			record := w.Read(w.Home + "/clusters/" + row.Name + "/record.json")
			if row.State == "spare" && strings.Contains(record, `"phase": "up"`) && !strings.Contains(record, `"holder"`) {
				names = append(names, row.Name)
			}
		}
		return len(names) == count
	})
	return names
}

func (w world) removeAll() {
	w.t.Helper()
	w.Run("--down", "--all").Expect(0)
	w.awaitGuardian()
	w.assertNothingLeft()
}

const noteCluster = `ON_TEST=echo "$KUBETEST_CLUSTER" >>tested`

func TestASpareIsTakenOnlyOnRequestAndOnlyIfItFits(t *testing.T) {
	w := newWorld(t, noteCluster)
	w.Run(fullRun("--spare")...).Expect(0)
	spare := w.spares(1)[0]
	w.Run("--down").Expect(0, "nothing to remove")
	w.Run("--cluster="+spare, "--test-cmd=stub-test").Expect(2, "is a spare")
	w.Run(fullRun()...).Expect(0)
	w.Run(fullRun("--spare", "--option=size=big")...).Expect(0)
	if w.spares(2); strings.Contains(w.Read("tested"), spare) {
		t.Errorf("the spare %s was used: %s", spare, w.Read("tested"))
	}

	w.Run(fullRun("--spare")...).Expect(0)
	if left := w.spares(2); !strings.HasSuffix(w.Read("tested"), spare+"\n") || slices.Contains(left, spare) {
		t.Errorf("the spare was %s; the tests ran on %s, and %v are left", spare, w.Read("tested"), left)
	}
	w.removeAll()
}

func TestTwoRunsNeverTakeOneSpare(t *testing.T) {
	w := newWorld(t, noteCluster)
	w.Run(fullRun("--spare")...).Expect(0)
	var runs []*clitest.Process
	for range 4 {
		runs = append(runs, w.Start(fullRun("--spare")...))
	}
	for _, p := range runs {
		p.Wait().Expect(0)
	}
	if tested := slices.Compact(slices.Sorted(strings.FieldsSeq(w.Read("tested")))); len(tested) != 5 {
		t.Errorf("five runs tested %v", tested)
	}
	w.removeAll()
}

func TestADeadSpareIsReplaced(t *testing.T) {
	dying, _, stop := apiServer(t, "dying")
	sound, _, _ := apiServer(t, "sound")
	w := newWorld(t, noteCluster, "HAS_API=true", `ON_UP=cp served "$KUBECONFIG"`)
	w.Write("served", dying)
	w.Run(fullRun("--spare")...).Expect(0)
	dead := w.spares(1)[0]
	stop()
	w.Write("served", sound)
	w.Run(fullRun("--spare")...).Expect(0, "the spare "+dead+" is of no use")
	clitest.Eventually(t, "its removal", func() bool { return !slices.Contains(w.Clusters(), dead) })
	if strings.Contains(w.Read("tested"), dead) {
		t.Errorf("the tests ran on %s", w.Read("tested"))
	}
	w.removeAll()
}

func TestTheNextRunSaysWhyASpareCouldNotBeMade(t *testing.T) {
	w := newWorld(t, `ON_UP=[ "$(grep -c '^up$' "$CALLS")" != 2 ] || { echo out of addresses >&2; exit 1; }`)
	w.Run(fullRun("--spare")...).Expect(0)
	clitest.Eventually(t, "the spare to be given up", func() bool { return len(w.Clusters()) == 0 })
	w.Run(fullRun("--spare")...).Expect(0, "could not be made: Up failed", "out of addresses")
	w.spares(1)
	if again := w.Run(fullRun("--spare")...).Expect(0); strings.Contains(again.Stderr, "could not be made") {
		t.Errorf("it was said twice:\n%s", again.Stderr)
	}
	w.spares(1)
	w.removeAll()
}

func TestAnIdleSpareRemovesItself(t *testing.T) {
	w := newWorld(t)
	w.Run(fullRun("--spare")...).Expect(0)
	w.Expire(w.spares(1)[0])
	w.awaitGuardian()
	w.assertNothingLeft()
}

func TestResetAndFreshTakeSpares(t *testing.T) {
	w := newWorld(t, noteCluster)
	w.Run("--deployment=stub", "--up", "--spare").Expect(0)
	first := w.spares(1)[0]
	w.Run("reset", "--spare").Expect(0, "--cluster="+first)
	second := w.spares(1)[0]
	w.Run("--fresh", "--spare", "--repeat=2", "--down", "--test-cmd=stub-test").Expect(0)
	if tested := strings.Fields(w.Read("tested")); len(tested) != 2 || tested[0] != second || tested[1] == second {
		t.Errorf("the spare was %s, and the tests ran on %v", second, tested)
	}
	w.removeAll()
}

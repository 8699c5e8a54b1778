package tester

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// testTimeout is far above what a test that does nothing takes.
const testTimeout = 2 * time.Second

const hangingSource = `package m

import (
	"testing"
	"time"
)

func stuck(*testing.T) { time.Sleep(time.Hour) }

func TestA(t *testing.T) { t.Parallel() }

func TestB(t *testing.T) {
	t.Run("fine", func(*testing.T) {})
	t.Run("stuck", stuck)
}

func TestC(t *testing.T) {
	t.Run("paused", func(t *testing.T) { t.Parallel() })
	stuck(t)
}

func TestD(t *testing.T) {}

func TestRerun(t *testing.T) {
	t.Run("free", func(t *testing.T) {
		for _, name := range []string{"a", "b (c)"} {
			t.Run(name, func(t *testing.T) { t.Parallel(); t.Fail() })
		}
	})
	t.Run("second", func(t *testing.T) { t.Fail() })
}
`

func TestAHungGoTestFailsWithItsStackAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	g, source := newGoTrial(t), Source{Package: module(t, "m_test.go", hangingSource)}
	expectError(t, g.run(source, PlanOptions{}, RunOptions{Timeout: testTimeout}), events.TestFailure, "tests failed")
	g.expectAnyOrder(t, "TestA: passed", "TestB/fine: passed", "TestB/stuck: failed", "TestC: failed", "TestC/paused: not-run",
		"TestD: passed",
		"TestRerun/free/a: failed", "TestRerun/free/b_(c): failed", "TestRerun/second: failed")
	for _, name := range []string{"TestB/stuck", "TestC"} {
		lines := strings.Split(g.spec(t, name).Message+"\n\n\n\n\n", "\n")
		expectText(t, lines[0], "timed out after 2s")
		expectText(t, lines[2]+lines[4]+lines[5], "time.Sleep", "m.stuck", "m_test.go:8")
	}

	if got := g.spec(t, "TestRerun/second").Rerun; !slices.Equal(got, []string{"--focus=^TestRerun$"}) {
		t.Errorf("a subtest that comes after another is rerun by %q", got)
	}
	focus := strings.TrimPrefix(g.spec(t, "TestRerun/free/b_(c)").Rerun[0], "--focus=")
	g = newGoTrial(t)
	expectError(t, g.run(source, PlanOptions{Selection: Selection{Focus: []string{focus}}}, RunOptions{}), events.TestFailure)
	g.expect(t, "TestRerun/free/b_(c): failed")
}

func TestAHungSpecFailsWithItsStackAndTheOthersGoOn(t *testing.T) {
	eachMode(t, func(t *testing.T, procs int, stream bool) {
		tr := newTrial(t, fakesuite.Shape{Stream: stream, Specs: inOrder([]fakesuite.Node{
			{Text: "a", Line: 1},
			{Text: "steps", Line: 2, Ordered: true, Children: specs("hangs", fakesuite.Hang, "next", "")},
			{Text: "z", Line: 3, Serial: true},
		})})
		expectError(t, tr.run(RunOptions{Parallel: procs, Timeout: testTimeout}), events.TestFailure, "1 of 4 tests failed")
		tr.expect(t, "a: passed", "steps hangs: failed", "steps next: not-run", "z: passed")
		expectText(t, tr.spec(t, "steps hangs").Message, "timed out after 2s", "suite.act", "suite_test.go:")
		if begun := slices.Sorted(slices.Values(tr.file.Begun())); !slices.Equal(begun, []string{"a", "hangs", "z"}) {
			t.Errorf("began %q", begun)
		}
	})
}

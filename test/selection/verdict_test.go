package selection

import (
	"encoding/xml"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func expectValidJUnit(t *testing.T, tr fakesuite.Trial) {
	t.Helper()
	paths, _ := filepath.Glob(tr.Path("_artifacts/junit*.xml"))
	if len(paths) < 2 {
		t.Errorf("the reports are %q", paths)
	}
	for _, path := range paths {
		if text := tr.Read(path); xml.Unmarshal([]byte(text), new(struct{})) != nil || len(text) > 1<<20 {
			t.Errorf("%s, of %d bytes, is malformed or too large", path, len(text))
		}
	}
}

func TestAStrayThatHoldsTheOutputDoesNotHangTheRun(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "one", Do: fakesuite.Stray})
	tr.Run(tr.Args()...).Expect(0, "stray", "sleep")
	tr.AssertClean()
}

func TestATimeoutNamesTheRunningSpecAndCountsTheRest(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{
		Ordered: true, Children: append([]fakesuite.Node{{Text: "stuck", Do: fakesuite.Hang}}, named("later")...),
	})
	// A busy machine may use up a short limit before the spec begins.
	for _, limit := range []string{"3s", "15s", "75s"} {
		if outcome := tr.Run(tr.Args("--timeout="+limit, "--dump="+limit)...).Expect(124); len(tr.Begun()) > 0 {
			outcome.Expect(124, "stuck")
			expectSame(t, statuses(tr, limit), "stuck: failed", "later: not-run")
			return
		}
	}
	t.Error("the spec never began")
}

func TestAKilledSuiteLeavesAValidReportThatNamesTheHungSpec(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Children: append(named("a", "b", "c"), fakesuite.Node{Text: "hung", Do: fakesuite.Freeze, Line: 9})})
	run := tr.Start(tr.Args("--grace-period=100ms")...)
	run.Await("the last spec", func() bool { return slices.Contains(tr.Begun(), "hung") })
	tr.Write("_artifacts/junit_half.xml", "<testsuite><testcase")
	run.Signal(syscall.SIGTERM)
	run.Wait().Expect(143, "hung")
	expectSame(t, statuses(tr, "_artifacts"), "a: passed", "b: passed", "c: passed", "hung: failed")
	expectValidJUnit(t, tr)
	tr.AssertClean()
}

func TestACommandThatHidesAFailureFails(t *testing.T) {
	tr := newTrial(t)
	script := tr.Write("check", `#!/bin/sh
echo '<testsuite><testcase name="inner"><failure/></testcase></testsuite>' >"$ARTIFACTS/junit_check.xml"`)
	tr.Run("--deployment=stub", "--up", "--down", "--test-cmd="+script).Expect(1, "exited with 0", "inner")
	tr.Run("--deployment=stub", "--up", "--down", "--test-cmd=true").Expect(0)
}

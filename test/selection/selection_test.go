package selection

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func TestPatternsReachTheSuiteByteForByte(t *testing.T) {
	const skip = `Network Partition|"a, b" 'c'|\$HOME\\`
	tr := newTrial(t, append(named("Network Partition", `$HOME\`, `"a, b" 'c'`),
		fakesuite.Node{Text: "Network Policy", Do: fakesuite.Print})...)
	tr.Run(tr.Args("--skip=" + skip)...).Expect(0)
	expectSame(t, tr.Begun(), "Network Policy")
	if args := tr.Trace()[0].Args; !slices.Contains(args, "--ginkgo.skip="+skip) {
		t.Errorf("the suite got %q", args)
	}
}

func TestAPatternCutAtASpaceIsRefused(t *testing.T) {
	tr := newTrial(t, named("Network Policy")...)
	tr.Run(tr.Args("--test_args=--ginkgo.skip=Network Partition")...).Expect(2, `stray word "Partition"`)
	expectNoCluster(t, tr)
}

func TestBareBracketsAndCurlyQuotesAreRefusedWithTheCorrectedForm(t *testing.T) {
	tr := newTrial(t, named("one [Conformance]", "two", "three")...)
	tr.Run(tr.Args("--focus=[Conformance]")...).Expect(2, `--focus='\[Conformance\]'`)
	tr.Run(tr.Args("--focus=“[Conformance]”")...).Expect(2, "curly quotes", `--focus='\[Conformance\]'`)
	expectNoCluster(t, tr)
}

func TestAnEmptySelectionFailsBeforeUp(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "one", Labels: []string{"smoke"}})
	tr.Run(tr.Args("--label-filter=smok")...).Expect(1, `did you mean "smoke"`)
	tr.Run(tr.Args("--focus=one", "--skip=one")...).Expect(1, "no test matches")
	tr.Run("list", tr.Suite(), "--focus=absent").Expect(1, "no test matches")
	expectNoCluster(t, tr)
}

func TestFocusLeftInTheSourceFailsBeforeUp(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "one", Focus: true}, fakesuite.Node{Text: "two"})
	tr.Run(tr.Args()...).Expect(1, "focus was left in the source")
	expectNoCluster(t, tr)
}

func TestASuiteThatSkipsEverySpecFails(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "one", Do: fakesuite.Skip})
	tr.Run(tr.Args()...).Expect(1, "no test ran")
}

func TestRerunFailedRunsExactlyTheFailures(t *testing.T) {
	tr := newTrial(t, append(named("costs $5 (or [more]) today", "fine"),
		fakesuite.Node{Text: "costs $5 (or [more])", Do: fakesuite.FailOnce, Labels: []string{"x"}},
		fakesuite.Node{Text: "[]()$", Do: fakesuite.FailOnce})...)
	tr.Run(tr.Args("--dump=first")...).Expect(1)
	tr.Run(tr.Args("--dump=second", "--rerun-failed=first")...).Expect(0)
	expectSame(t, tr.Begun()[4:], "costs $5 (or [more])", "[]()$")

	outcome := tr.Run(tr.Args("--dump=third", "--rerun-failed=second")...)
	if !strings.Contains(outcome.Stderr, "nothing to rerun") || len(tr.Begun()) != 6 {
		t.Errorf("%d specs have run in all:\n%s", len(tr.Begun()), outcome.Stderr)
	}
}

func TestThousandsOfNamesFromAFileRunExactly(t *testing.T) {
	names := numbered(3100, "[sig-x] (%04d) "+strings.Repeat("long name. ", 12)+"end")
	tr := newTrial(t, named(names...)...)
	names = names[100:]
	tr.Write("specs", strings.Join(names, "\r\n"))
	tr.Run(tr.Args("--specs-file=specs")...).Expect(0)
	expectSame(t, tr.Begun(), names...)

	tr.Write("specs", names[0]+"\nno such spec\n")
	tr.Run(tr.Args("--specs-file=specs")...).Expect(1, "no such spec")
}

func TestAGoPackageIsCompiledAndListed(t *testing.T) {
	tr := newTrial(t, named("one", "two")...)
	listed := tr.Run("list", "--suite="+filepath.Join(clitest.Root(t), fakesuite.Package), "--skip=two").Expect(0)
	expectSame(t, strings.Split(strings.TrimSpace(listed.Stdout), "\n"), "one")
}

func TestOwnersAreUpdatedFromTheTestsOfTheFile(t *testing.T) {
	tr := newTrial(t, named("kept", "new")...)
	tr.Write("kubetest.yaml", "focus: new\nsteps: [{suite: '"+strings.TrimPrefix(tr.Suite(), "--suite=")+"'}]")
	tr.Write("test_owners.csv", "name,owner\nDEFAULT,platform\nkept,payments\ngone,payments\n")
	tr.Run("owners", "update").Expect(0)
	if got := tr.Read("test_owners.csv"); got != "name,owner\nDEFAULT,platform\nkept,payments\nnew,platform\n" {
		t.Errorf("the file became:\n%s", got)
	}
}

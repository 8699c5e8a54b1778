package tester

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// steps returns a job of the suite, two plain tests and a command.
func (tr *trial) steps() []Step {
	return []Step{
		{Name: "specs", Suite: tr.source, Env: append(os.Environ(), tr.file.Env())},
		{Name: "plain", Suite: Source{Binary: plainFixture, Args: []string{"-test.run=Pass|Example"}}},
		tr.shell("smoke", "true"),
	}
}

func (tr *trial) runJob(t *testing.T, planning PlanOptions, options RunOptions) error {
	t.Helper()
	tr.runDir = newRunDir(t)
	options.Targets = []Target{tr.plainTarget("only", tr.file.Env(), "NOTES="+os.DevNull)}
	errs := tr.job(t, planning, options, tr.steps()...)
	return errors.Join(errs["specs"], errs["plain"], errs["smoke"])
}

func TestShardsDivideAWholeJob(t *testing.T) {
	t.Parallel()
	for _, eager := range []bool{false, true} {
		tr := newTrial(t, fakesuite.Shape{Eager: eager, Specs: specs("a", "", "b", "", "c", "")})
		var ran, digests []string
		for index := 1; index <= 3; index++ {
			must(t, tr.runJob(t, PlanOptions{Shard: Shard{index, 3}}, RunOptions{}))
			if shard := tr.result().Shard; len(tr.statuses()) != 2 || shard.Total != 6 {
				t.Errorf("eager: %t; shard %+v has %q", eager, shard, tr.statuses())
			}
			ran, digests = append(ran, tr.statuses()...), append(digests, tr.result().Shard.Digest)
		}
		slices.Sort(ran)
		if !slices.Equal(ran, []string{"Example: passed", "TestPass: passed", "a: passed", "b: passed", "c: passed", "smoke: passed"}) ||
			len(slices.Compact(digests)) != 1 {
			t.Errorf("eager: %t; ran %q, with the digests %q", eager, ran, digests)
		}
	}
}

func TestASelectionIsJudgedOverTheWholeJob(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: []fakesuite.Node{{Text: "a", Labels: []string{"Quick"}}}})
	for want, selection := range map[string]Selection{
		"TestPass: passed":               {Focus: []string{"^TestPass$"}},
		"a: passed":                      {LabelFilter: "Quick"},
		"a: passed, smoke: passed":       {Names: []string{"smoke", "a"}},
		"Example: passed, smoke: passed": {LabelFilter: "!Quick", Skip: []string{"Pass"}},
	} {
		must(t, tr.runJob(t, PlanOptions{Selection: selection}, RunOptions{}))
		tr.expect(t, strings.Split(want, ", ")...)
	}
	steps := tr.steps()
	steps[2].Command.Unfiltered = true
	_, err := NewPlan(t.Context(), steps, PlanOptions{WorkDir: shortDir(t), Selection: Selection{Focus: []string{"TestPas5"}}})
	expectError(t, err, events.TestFailure, "no test matches", `did you mean "TestPass"`)
}

func TestARerunTakesAnOrderedContainerWholeAndOnlyItsOwnStep(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{
		Specs: append(specs("smoke", ""), fakesuite.Node{Text: "steps", Ordered: true, Children: specs("a", "", "b", fakesuite.FailOnce)}),
	})
	expectError(t, tr.runJob(t, PlanOptions{}, RunOptions{}), events.TestFailure)
	failed := append(Failures(tr.result(), ""), events.Test{Step: "smoke", Name: "smoke"})
	must(t, tr.runJob(t, PlanOptions{Selection: Selection{Failed: failed}}, RunOptions{}))
	tr.expect(t, "steps a: passed", "steps b: passed", "smoke: passed")
	if step := tr.spec(t, "smoke").Step; step != "smoke" {
		t.Errorf("smoke ran in the step %q", step)
	}
}

func TestFreshReplacesTheClusterForAllButTheFirst(t *testing.T) {
	t.Parallel()
	d, made := newRunDir(t), 0
	options := RunOptions{Repeat: 2, Fresh: func(_ context.Context, used Target) (Target, error) {
		if made++; made == 3 {
			return Target{}, errors.New("out of quota")
		}
		return d.plainTarget(used.Name, fmt.Sprint("NTH=", made)), nil
	}}
	errs := d.job(t, PlanOptions{}, options, d.shell("one", `echo "one$NTH" >>ran`), d.shell("two", `echo "two$NTH" >>ran`))
	must(t, errs["one"])
	expectError(t, errs["two"], events.Infrastructure, "was not replaced: out of quota")
	d.expect(t, "one: passed", "two: not-run")
	if got := d.read(t, "ran"); got != "one\none1\ntwo2\n" {
		t.Errorf("ran %q", got)
	}
}

func TestTheTestsAfterAFailedSetUpDidNotRun(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	plan, err := NewPlan(t.Context(), []Step{d.shell("one", "true"), d.shell("two", "true")}, PlanOptions{WorkDir: shortDir(t)})
	must(t, err)
	must(t, plan.Run(t.Context(), "one", RunOptions{Dir: d, Targets: []Target{d.plainTarget("only")}}))
	plan.Abandon(d, "helm failed")
	d.expect(t, "one: passed", "two: not-run")
	expectText(t, d.spec(t, "two").Message, "helm failed")
}

func TestACrashNamesItsSpecAndKeepsTheStack(t *testing.T) {
	eachMode(t, func(t *testing.T, procs int, stream bool) {
		tr := newTrial(t, fakesuite.Shape{Stream: stream, Specs: inOrder(specs("a", "", "b", "", "c", fakesuite.Crash))})
		expectError(t, tr.run(RunOptions{Parallel: procs}), events.TestFailure)
		tr.expect(t, "a: passed", "b: passed", "c: failed")
		c := tr.spec(t, "c")
		expectText(t, c.Message, "panic: freed twice", "suite_test.go")
		expectText(t, tr.read(t, c.Log), "panic: freed twice")
		expectText(t, strings.Join(c.Rerun, " "), "--focus=^Shaped", fmt.Sprint("--ginkgo.seed=", c.Seed))
	})
}

func TestASuitesOwnJUnitStandsForOurs(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	tr := newTrial(t, fakesuite.Shape{Specs: []fakesuite.Node{{Text: "a", Labels: []string{"x"}}}},
		"--ginkgo.junit-report="+d.path+"/junit_e2e.xml")
	tr.runDir = d
	must(t, tr.run(RunOptions{}))
	if !tr.spec(t, "a").InJUnit {
		t.Error("the spec would be in two JUnit files")
	}
}

func TestASuiteThatSkipsBeforeRunSpecsIsASkippedTest(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Skips: true, Specs: specs("a", "")})
	expectError(t, tr.run(RunOptions{}), events.TestFailure, "no test ran")
	tr.expect(t, "TestShape: skipped")
}

package tester

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// goTrial runs the fixture project's tests.
type goTrial struct {
	*runDir
	t     *testing.T
	notes string
	env   []string
}

func newGoTrial(t *testing.T, env ...string) *goTrial {
	notes := filepath.Join(t.TempDir(), "notes")
	return &goTrial{newRunDir(t), t, notes, append(env, "NOTES="+notes)}
}

func (g *goTrial) step(source Source) Step {
	return Step{Name: "Test", Suite: source, Env: append(os.Environ(), g.env...)}
}

func (g *goTrial) run(source Source, planning PlanOptions, options RunOptions) error {
	g.t.Helper()
	options.Targets = []Target{g.plainTarget("only", g.env...)}
	return g.job(g.t, planning, options, g.step(source))["Test"]
}

func (g *goTrial) focus(pattern string, options RunOptions, args ...string) error {
	g.t.Helper()
	return g.run(Source{Binary: plainFixture, Args: args}, PlanOptions{Selection: Selection{Focus: []string{pattern}}}, options)
}

func (g *goTrial) ran() []string {
	data, _ := os.ReadFile(g.notes)
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

func (d *runDir) expectAnyOrder(t *testing.T, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(d.statuses())); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("specs:\n  %s\nwant:\n  %s\noutput:\n%s", strings.Join(got, "\n  "), strings.Join(want, "\n  "), &d.output)
	}
}

func project(t *testing.T, pattern string) string {
	return filepath.Join(clitest.Root(t), fakesuite.Project, pattern)
}

func TestListingPlainTestsStartsNothing(t *testing.T) {
	t.Parallel()
	g := newGoTrial(t)
	plan, err := NewPlan(t.Context(), []Step{g.step(Source{Binary: plainFixture})}, PlanOptions{
		WorkDir: shortDir(t), Selection: Selection{Skip: []string{"^TestBad"}},
	})
	must(t, err)
	if got := namesOf(plan); !slices.Equal(got, []string{"Example", "TestPass", "TestScale", "TestSkips"}) || len(g.ran()) > 0 {
		t.Errorf("listed %q, and ran %q", got, g.ran())
	}
	expectText(t, plan.Tests()[1].Package+" "+plan.Tests()[1].Location, "project/plain ", "plain_test.go:")
}

func TestEveryKindOfPlainResultIsToldApart(t *testing.T) {
	t.Parallel()
	g := newGoTrial(t)
	err := g.run(Source{Package: project(t, "plain")}, PlanOptions{Selection: Selection{Skip: []string{"Hang"}}}, RunOptions{})
	expectError(t, err, events.TestFailure, "6 of 14 tests failed")
	g.expectAnyOrder(t, "Example: passed", "TestBadError: failed", "TestBadExit: failed", "TestBadGoroutine: failed",
		"TestBadOnce/fine: passed", "TestBadOnce/once: failed", "TestBadPanic/fine: passed", "TestBadPanic/inner: failed",
		"TestBadParent: failed", "TestBadParent/fine: passed", "TestPass: passed", "TestScale/up: passed", "TestScale/down/far: passed",
		"TestSkips/all: skipped")

	failed := g.spec(t, "TestBadError")
	if failed.Message != "wanted 2\ngot 3" || failed.Location != project(t, "plain/plain_test.go:31") ||
		!slices.Equal(failed.Rerun, []string{"--focus=^TestBadError$"}) {
		t.Errorf("the failure is %+v", failed)
	}
	expectText(t, failed.Output, "before", "after")
	expectText(t, g.spec(t, "TestBadGoroutine").Message, "panic: freed twice", "goroutine ")
	expectText(t, g.spec(t, "TestBadPanic/inner").Message, "panic: out of cheese")
	expectText(t, g.read(t, g.spec(t, "TestBadPanic/inner").Log), "plain.TestBadPanic.func2")
	expectText(t, g.spec(t, "TestSkips/all").Message, "needs a moon")
	if log := g.read(t, g.spec(t, "TestScale/up").Log); !strings.Contains(log, "scaling up") || strings.Contains(log, "down") {
		t.Errorf("the log of TestScale/up is:\n%s", log)
	}

	earlier := g.result()
	g.runDir = newRunDir(t)
	expectError(t, g.run(Source{Binary: plainFixture}, PlanOptions{Selection: Selection{Failed: Failures(earlier, ""),
		Skip: []string{"Exit|Goroutine|Par"}}}, RunOptions{}), events.TestFailure)
	g.expectAnyOrder(t, "TestBadError: failed", "TestBadOnce/fine: passed", "TestBadOnce/once: passed", "TestBadPanic/fine: passed",
		"TestBadPanic/inner: failed")
}

func TestAPlainTestIsRetriedWithItsSubtests(t *testing.T) {
	t.Parallel()
	g := newGoTrial(t)
	must(t, g.focus("Once|Pass", RunOptions{Retries: 3}))
	g.expectAnyOrder(t, "TestBadOnce/fine: passed", "TestBadOnce/once: flaky", "TestPass: passed")
	expectText(t, g.spec(t, "TestBadOnce/once").Message, "not yet")
	if want := []string{"TestMain", "once", "TestPass", "TestMain", "once"}; !slices.Equal(g.ran(), want) {
		t.Errorf("ran %q", g.ran())
	}
}

func TestPlainTestsPassOnlyIfOneExecuted(t *testing.T) {
	t.Parallel()
	expectError(t, newGoTrial(t).focus("TestSkips", RunOptions{}), events.TestFailure, "no test ran")
	expectError(t, newGoTrial(t).focus("TestScale/sideways", RunOptions{}), events.TestFailure, "no test ran")
	expectError(t, newGoTrial(t, "MAIN=runs nothing").focus("TestPass", RunOptions{}), events.TestFailure,
		"without running 1 of 1 planned test")
	expectError(t, newGoTrial(t, "MAIN=fails").focus("TestPass", RunOptions{}), events.TestFailure, "no test failed, yet", "exit 7")
	expectError(t, newGoTrial(t).focus("Once", RunOptions{}, "-test.count=2"), events.TestFailure, "1 of")
	expectError(t, newGoTrial(t).focus("TestPass", RunOptions{}, "--no-such-flag"), events.Usage, "not defined: -no-such-flag")
}

func TestSubtestsCanBeChosen(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		selection Selection
		args      []string
	}{
		{Selection{Focus: []string{"TestScale/up|TestPass"}}, nil},
		{Selection{Focus: []string{"Scale", "Pass"}, Skip: []string{"TestScale/down"}}, []string{"--ginkgo.v"}},
		{Selection{}, []string{"-test.run", "Scale/up|Pass|Skips", "-test.skip=Skips"}},
	} {
		g := newGoTrial(t)
		must(t, g.run(Source{Binary: plainFixture, Args: c.args}, PlanOptions{Selection: c.selection}, RunOptions{}))
		g.expectAnyOrder(t, "TestPass: passed", "TestScale/up: passed")
	}
}

// deadline is a context whose deadline passes when told to.
type deadline struct {
	context.Context
	passed chan struct{}
}

func (d deadline) Done() <-chan struct{} { return d.passed }

func (d deadline) Err() error {
	select {
	case <-d.passed:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestATimeoutNamesThePlainTestAndKeepsItsStack(t *testing.T) {
	t.Parallel()
	g := newGoTrial(t)
	plan, err := NewPlan(t.Context(), []Step{g.step(Source{Binary: plainFixture})}, PlanOptions{
		WorkDir: shortDir(t), Selection: Selection{Focus: []string{"Hang|Pass"}},
	})
	must(t, err)
	ctx, done := deadline{context.Background(), make(chan struct{})}, make(chan error)
	go func() {
		done <- plan.Run(ctx, "Test", RunOptions{Targets: []Target{g.plainTarget("only", g.env...)}, Dir: g})
	}()
	clitest.Eventually(t, "the test", func() bool { return slices.Contains(g.ran(), "hang") })
	close(ctx.passed)
	expectError(t, <-done, "", "while running:\n  TestBadHang/inner")
	g.expectAnyOrder(t, "TestBadHang/inner: failed", "TestPass: not-run")
	hung := g.spec(t, "TestBadHang/inner")
	expectText(t, hung.Output, "time.Sleep", "plain.TestBadHang.func1")
	expectText(t, g.read(t, hung.Log), "plain.TestBadHang.func1")

	g = newGoTrial(t)
	expectError(t, g.focus("Hang", RunOptions{}, "-test.timeout=50ms"), events.TimedOut, "own timeout")
}

func TestAProjectsPackagesMakeOneRunAndOneProfile(t *testing.T) {
	t.Parallel()
	g := newGoTrial(t, "GOFLAGS="+os.Getenv("GOFLAGS")+" -coverpkg="+"github.com/kubetest/kubetest/"+fakesuite.Project+"/lib")
	target := g.plainTarget("only", g.env...)
	target.NoAPI = true
	source, planning := Source{Package: project(t, "..."), Tags: "e2e", Cover: true}, PlanOptions{
		Selection: Selection{Skip: []string{"Bad|Scale|Skips|Example$"}},
	}
	must(t, g.job(t, planning, RunOptions{Parallel: 2, Targets: []Target{target}}, g.step(source))["Test"])
	g.expect(t, "first: passed", "second: passed", "TestPass: passed", "TestPass: passed", "Example_called: skipped", "TestTagged: passed")
	if got := slices.Sorted(slices.Values(g.ran())); !slices.Equal(got, []string{"TestMain", "TestPass", "mixed TestPass"}) {
		t.Errorf("ran %q, want each once", got)
	}
	covered := ""
	for line := range strings.Lines(g.read(t, rundir.CoverageFile)) {
		covered += strings.TrimSpace(line[len(line)-2:])
	}
	if covered[1:] != "0111" { // the blocks are sorted as text, so line 10 comes first
		t.Errorf("the profile is:\n%s", g.read(t, rundir.CoverageFile))
	}
}

func TestAForgottenBuildTagIsNamed(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"tagged/e2e", "tagged/..."} {
		_, err := trialOf(t, Source{Package: project(t, pattern)}).tryPlan(Selection{}, Shard{})
		expectError(t, err, events.Usage, "tagged_test.go", "add --tags=e2e")
	}
}

func TestACommandsGoTestIsNeverAnsweredFromTheCache(t *testing.T) {
	t.Parallel()
	g := newGoTrial(t)
	step := g.shell("cmd", "go test -vet=off -run TestPass "+project(t, "plain"))
	step.Command.Dir = project(t, "")
	must(t, g.job(t, PlanOptions{}, RunOptions{Repeat: 2, Targets: []Target{g.plainTarget("only", g.env...)}}, step)["cmd"])
	if got := strings.Count(strings.Join(g.ran(), " "), "TestPass"); got != 2 {
		t.Errorf("the test executed %d times in 2 runs", got)
	}
}

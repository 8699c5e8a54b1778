package tester

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	passing = `<testsuite><testcase name="a"/></testsuite>`
	failing = `<testsuite><testcase name="a"/><testcase name="b"><failure message="no"/></testcase></testsuite>`
)

func (d *runDir) shell(name, script string) Step {
	return Step{Name: name, Command: &Command{Name: name, Path: "sh", Args: []string{"-c", script}, Dir: d.path}}
}

// job plans steps and runs each that has tests. It returns their errors by step.
func (d *runDir) job(t *testing.T, planning PlanOptions, options RunOptions, steps ...Step) map[string]error {
	t.Helper()
	planning.WorkDir = shortDir(t)
	plan, err := NewPlan(t.Context(), steps, planning)
	must(t, err)
	plan.Announce(d)
	if options.Dir, options.Output = d, d; options.Targets == nil {
		options.Targets = []Target{d.plainTarget("only")}
	}
	errs := map[string]error{}
	for _, step := range steps {
		errs[step.Name] = plan.Run(t.Context(), step.Name, options)
	}
	return errs
}

func (d *runDir) plainTarget(name string, env ...string) Target {
	env = append(env, "PASSING="+passing, "FAILING="+failing, "ARTIFACTS="+d.path, "KUBETEST_CLUSTER="+name)
	return Target{Name: name, Env: append(os.Environ(), env...)}
}

func (d *runDir) script(t *testing.T, script string, options RunOptions) error {
	t.Helper()
	return d.job(t, PlanOptions{}, options, d.shell("cmd", script))["cmd"]
}

func TestACommandIsJudgedByItsStatusAndItsOwnReports(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, problem string
		specs           []string
	}{
		"no report":      {`true`, "", []string{"cmd: passed"}},
		"exit 3":         {`echo oops; exit 3`, "exit 3\noops", []string{"cmd: failed"}},
		"passes":         {`mkdir sub; echo "$PASSING" >sub/junit_a.xml`, "", []string{"a: passed"}},
		"passes, exit 1": {`echo "$PASSING" >junit.xml; exit 1`, "exit 1", []string{"cmd: failed", "a: passed"}},
		"fails, exit 0": {
			`echo "$FAILING" >junit.xml`, "exited with 0, but its JUnit has 1 failed test: b", []string{"a: passed", "b: failed"},
		},
		"any name, twice": {`echo "$FAILING" >results; echo "$FAILING" >TEST-x.xml`, "1 failed test", []string{"a: passed", "b: failed"}},
		"only printed":    {`echo "$FAILING"; echo '<coverage/>' >coverage.xml`, "", []string{"cmd: passed"}},
		"written late":    {`{ sleep .2; echo "$FAILING" >junit.xml; } &`, "1 failed test", []string{"a: passed", "b: failed"}},
		"only counts":     {`echo '<testsuite errors="1"/>' >junit.xml`, "counts failures", []string{"cmd: failed"}},
		"no case":         {`echo '<testsuites/>' >junit.xml`, "no test ran", []string{"cmd: failed"}},
		"only setup": {
			`echo '<testsuite><testcase name="[BeforeSuite]"/><testcase name="a"><skipped/></testcase></testsuite>' >junit.xml`,
			"no test ran", []string{"cmd: failed", "a: skipped"},
		},
		"only a parent": {
			`echo '<testsuite><testcase classname="p" name="TestA"/>` +
				`<testcase classname="p" name="TestA/x"><skipped/></testcase></testsuite>' >junit.xml`,
			"no test ran", []string{"cmd: failed", "p: TestA/x: skipped"},
		},
		"a rerun passes": {
			`echo '<testsuite failures="1"><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>' >junit.xml`, "",
			[]string{"a: flaky"},
		},
		"empty file":       {`: >junit.xml`, "malformed", []string{"cmd: failed"}},
		"stale, rewritten": {`echo "$FAILING" >junit_stale.xml`, "1 failed test", []string{"a: passed", "b: failed"}},
		"under our name":   {`echo "$FAILING" >junit_runner.xml`, "1 failed test", []string{"a: passed", "b: failed"}},
		"another run's":    {`mkdir other; : >other/events.jsonl; echo "$FAILING" >other/junit.xml`, "", []string{"cmd: passed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newRunDir(t)
			must(t, os.WriteFile(filepath.Join(d.path, "junit_stale.xml"), []byte(failing), 0o644))
			if err := d.script(t, c.script, RunOptions{}); c.problem == "" {
				must(t, err)
			} else {
				expectError(t, err, events.TestFailure, c.problem)
			}
			d.expect(t, c.specs...)
			if left, _ := filepath.Glob(filepath.Join(d.path, "*earlier*")); len(left) > 0 {
				t.Errorf("an earlier run's report was kept: %q", left)
			}
		})
	}
}

func TestACaseIsLeftOutOfOurJUnitOnlyIfDashboardsReadItsFile(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]bool{"junit_e2e.xml": true, "report.xml": false} {
		d := newRunDir(t)
		must(t, d.script(t, `echo "$PASSING" >`+file, RunOptions{}))
		if got := d.spec(t, "a").InJUnit; got != want {
			t.Errorf("%s: InJUnit is %t", file, got)
		}
	}
}

func TestAHalfWrittenReportIsMovedOutOfDashboardsWay(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	expectError(t, d.script(t, `printf '<testsuite><testc' >junit.xml`, RunOptions{}), events.TestFailure, "junit.xml", "half-written")
	left, _ := filepath.Glob(filepath.Join(d.path, "junit*.xml"))
	if len(left) > 0 || d.read(t, "junit.xml.malformed") != "<testsuite><testc" {
		t.Errorf("dashboards would read %q", left)
	}
}

func TestAnOverwrittenReportIsKept(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	errs := d.job(t, PlanOptions{}, RunOptions{}, d.shell("first", `printf %s "$FAILING" >junit.xml`),
		d.shell("second", `printf %s "$PASSING" >junit.xml`))
	expectError(t, errs["first"], events.TestFailure)
	must(t, errs["second"])
	d.expect(t, "a: passed", "b: failed", "a: passed")
	if d.read(t, "junit.earlier.xml") != failing || d.read(t, "junit.xml") != passing {
		t.Error("a report was lost")
	}
}

func TestACommandIsRepeatedUntilItFails(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	script := func() io.Reader { return strings.NewReader(`echo >>runs; test $(wc -l <runs) -lt 3`) }
	expectError(t, d.script(t, "exec sh", RunOptions{UntilItFails: true, Repeat: 5, Stdin: script}), events.TestFailure)
	if spec := d.spec(t, "cmd"); spec.Runs != 3 || spec.Failures != 1 {
		t.Errorf("%d of %d runs failed, want 1 of 3", spec.Failures, spec.Runs)
	}
}

func TestACommandIsRetried(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	script := `if [ -e again ]; then echo "$FAILING" | sed 's/<failure[^>]*>//'; else touch again; echo "$FAILING"; fi >report.xml`
	must(t, d.script(t, script, RunOptions{Retries: 2}))
	d.expect(t, "a: passed", "b: flaky")
}

func TestTheFirstFailureSpeaksForARetriedTest(t *testing.T) {
	try := func(status events.Status, message string) events.Test {
		return events.Test{Status: status, Message: message}
	}
	twice := afterRetry(try(events.Failed, "cause"), try(events.Failed, "effect"))
	want := []events.Try{{Status: events.Failed, Message: "cause"}, {Status: events.Failed, Message: "effect"}, {Status: events.Passed}}
	if got := afterRetry(twice, try(events.Passed, "")); twice.Message != "cause" || !slices.Equal(got.Tries, want) {
		t.Errorf("two failures gave %+v, and a pass after them %+v", twice, got)
	}
}

func TestARetryClearsOnlyTheFailuresThatItRanAgain(t *testing.T) {
	t.Parallel()
	const a, parent, child = `<testcase name="a"/>`, `<testcase name="TestA"`, `<testcase name="TestA/x"/>`
	for name, c := range map[string]struct {
		first, second string
		tests         []string
	}{
		"left out": {a + `<testcase name="b"><failure/></testcase>`, a, []string{"a: passed", "b: failed"}},
		"skipped": {
			a + `<testcase name="b"><failure/></testcase>`, a + `<testcase name="b"><skipped/></testcase>`,
			[]string{"a: passed", "b: failed"},
		},
		"a setup": {
			`<testcase name="[BeforeSuite]"><failure/></testcase>`, `<testcase name="[BeforeSuite]"/>` + a,
			[]string{"[BeforeSuite]: flaky", "a: passed"},
		},
		"the suite's": {`<error/>`, a, []string{"(outside any test): flaky", "a: passed"}},
		"a parent":    {parent + `><failure/></testcase>` + child, parent + `/>` + child, []string{"TestA: flaky", "TestA/x: passed"}},
	} {
		d := newRunDir(t)
		script := `if [ -e again ]; then cases=$SECOND; else touch again; cases=$FIRST; fi; ` +
			`echo "<testsuite>$cases</testsuite>" >report.xml`
		err := d.script(t, script, RunOptions{Retries: 1, Targets: []Target{d.plainTarget("only", "FIRST="+c.first, "SECOND="+c.second)}})
		if d.expect(t, c.tests...); (err != nil) != slices.Contains(c.tests, "b: failed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAReportThatKeepsItsSizeAndTimeIsStillNew(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	write := func(status string) string {
		return `echo '<testsuite><testcase name="a" status="` + status + `"/></testsuite>' >junit.xml; touch -t 202001010000 junit.xml`
	}
	errs := d.job(t, PlanOptions{}, RunOptions{}, d.shell("first", write("passed")), d.shell("second", write("failed")))
	must(t, errs["first"])
	expectError(t, errs["second"], events.TestFailure, "1 failed test")
}

func TestAReportOfAnEarlierCommandOnTheClusterIsKept(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	must(t, os.WriteFile(filepath.Join(d.path, "events.jsonl"), []byte(`{"time":"2020-01-01T00:00:00Z"}`), 0o644))
	must(t, os.WriteFile(filepath.Join(d.path, "junit.xml"), []byte(failing), 0o644))
	must(t, d.script(t, `echo "$PASSING" >junit.xml`, RunOptions{}))
	if d.read(t, "junit.earlier.xml") != failing {
		t.Error("the report was lost")
	}
}

func TestACommandIsFoundOnThePathOfItsCluster(t *testing.T) {
	t.Parallel()
	d, bin := newRunDir(t), t.TempDir()
	must(t, os.Symlink("/usr/bin/true", filepath.Join(bin, "false")))
	must(t, os.Symlink("/usr/bin/true", filepath.Join(bin, "kubectl")))
	for _, program := range []string{"false", "kubectl"} {
		options := RunOptions{Targets: []Target{d.plainTarget("only", "PATH="+bin)}}
		must(t, d.job(t, PlanOptions{}, options, Step{Name: program, Command: &Command{Path: program}})[program])
	}
}

func TestGoTestExecutesAndSaysWhatItSkipped(t *testing.T) {
	t.Parallel()
	const source = `package m

import "testing"

func TestRuns(t *testing.T)  {}
func TestSkips(t *testing.T) { t.Skip("no cluster") }
`
	module := t.TempDir()
	must(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte("module m\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(module, "m_test.go"), []byte(source), 0o600))
	for script, passes := range map[string]bool{
		`go test -vet=off -run Skips .`:                              false,
		`cd / && go -C "$M" test -vet=off -run Skips .`:              false,
		`cd / && go test -C "$M" -vet=off -run Skips .`:              false,
		`"$(go env GOROOT)/bin/go" test -vet=off -run Skips .`:       false,
		`"$(go env GOROOT)/bin/go" test -vet=off -json -run Skips .`: false,
		`GOFLAGS=-trimpath go test -vet=off -run Skips .`:            false,
		`go list $GOFLAGS . && "$(go env GOROOT)/bin/go" list .`:     true, // as a Makefile passes them on
		`go test -vet=off . && go test -vet=off .`:                   true, // the second is not answered from the cache
		`"$(go env GOROOT)/bin/go" test -vet=off .`:                  true, // nor is a repeat of this
	} {
		d := newRunDir(t)
		err := d.script(t, `cd "$M" && `+script, RunOptions{Repeat: 2, Targets: []Target{d.plainTarget("only", "M="+module)}})
		message := d.spec(t, "cmd").Message
		if passes != (err == nil) || !passes && !strings.Contains(message, "every test skipped itself") {
			t.Errorf("%s: got %v: %s", script, err, message)
		}
	}
}

func TestTheOutputOfAnAPIServerThatDoesNotStartIsKept(t *testing.T) {
	t.Parallel()
	d, server := newRunDir(t), filepath.Join(t.TempDir(), "the server")
	must(t, os.WriteFile(server, []byte("#!/bin/sh\necho starting >&2; echo \"Error: unknown flag: $1\" >&2; exit 1\n"), 0o700))
	options := RunOptions{Targets: []Target{d.plainTarget("only", apiServerVariable+"="+server)}}
	script := `"$` + apiServerVariable + `" --heard; "$` + apiServerVariable + `" --bad >/dev/null 2>&1`
	expectError(t, d.script(t, script, options), events.TestFailure, "unknown flag: --heard")
	expectText(t, strings.Join(d.result().Notices, "\n"), "did not start", "ends: Error: unknown flag: --bad")
	logs, _ := filepath.Glob(filepath.Join(d.path, "logs/envtest/*"))
	if len(logs) != 1 || d.read(t, strings.TrimPrefix(logs[0], d.path)) != "starting\nError: unknown flag: --bad\n" {
		t.Errorf("the logs are %q", logs)
	}
}

package tester

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	passing = `<testsuite><testcase name="a"/></testsuite>`
	failing = `<testsuite><testcase name="a"/><testcase name="b"><failure message="no"/></testcase></testsuite>`
)

func (d *runDir) script(t *testing.T, name, script string, options RunOptions) error {
	options.Dir, options.Output = d, d
	target := Target{Env: append(os.Environ(), "PASSING="+passing, "FAILING="+failing)}
	return RunCommand(t.Context(), Command{Name: name, Path: "sh", Args: []string{"-c", script}, Dir: d.path}, target, options)
}

func TestACommandIsJudgedByItsStatusAndItsOwnReports(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, problem string
		specs           []string
	}{
		"no report":        {`true`, "", []string{"cmd: passed"}},
		"exit 3":           {`echo oops; exit 3`, "exit 3\noops", []string{"cmd: failed"}},
		"passes":           {`mkdir sub; echo "$PASSING" >sub/junit_a.xml`, "", []string{"cmd: passed", "a: passed"}},
		"passes, exit 1":   {`echo "$PASSING" >junit.xml; exit 1`, "exit 1", []string{"cmd: failed", "a: passed"}},
		"fails, exit 0":    {`echo "$FAILING" >junit.xml`, "exited with 0, but its JUnit has 1 failed test: b", []string{"cmd: failed", "a: passed", "b: failed"}},
		"only counts":      {`echo '<testsuite errors="1"/>' >junit.xml`, "counts failures", []string{"cmd: failed"}},
		"no case":          {`echo '<testsuites/>' >junit.xml`, "no test ran", []string{"cmd: failed"}},
		"only setup":       {`echo '<testsuite><testcase name="[BeforeSuite]"/><testcase name="a"><skipped/></testcase></testsuite>' >junit.xml`, "no test ran", []string{"cmd: failed", "a: skipped"}},
		"empty file":       {`: >junit.xml`, "malformed", []string{"cmd: failed"}},
		"stale, rewritten": {`echo "$FAILING" >junit_stale.xml`, "1 failed test", []string{"cmd: failed", "a: passed", "b: failed"}},
		"under our name":   {`echo "$FAILING" >junit_runner.xml`, "1 failed test", []string{"cmd: failed", "a: passed", "b: failed"}},
		"another run's":    {`mkdir other; : >other/events.jsonl; echo "$FAILING" >other/junit.xml`, "", []string{"cmd: passed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newRunDir(t)
			must(t, os.WriteFile(filepath.Join(d.path, "junit_stale.xml"), []byte(failing), 0o644))
			if err := d.script(t, "cmd", c.script, RunOptions{}); c.problem == "" {
				must(t, err)
			} else {
				expectError(t, err, events.TestFailure, c.problem)
			}
			d.expect(t, c.specs...)
			if left, _ := filepath.Glob(filepath.Join(d.path, ".*")); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

func TestAHalfWrittenReportIsMovedOutOfDashboardsWay(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	expectError(t, d.script(t, "cmd", `printf '<testsuite><testc' >junit.xml`, RunOptions{}), events.TestFailure, "junit.xml", "half-written")
	if left, _ := filepath.Glob(filepath.Join(d.path, "junit*.xml")); len(left) > 0 || d.read(t, "junit.xml.malformed") != "<testsuite><testc" {
		t.Errorf("dashboards would read %q", left)
	}
}

func TestAnOverwrittenReportIsKept(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	expectError(t, d.script(t, "first", `printf %s "$FAILING" >junit.xml`, RunOptions{}), events.TestFailure)
	must(t, d.script(t, "second", `printf %s "$PASSING" >junit.xml`, RunOptions{Repeat: 2}))
	d.expect(t, "first: failed", "a: passed", "b: failed", "second: passed", "a: passed")
	if d.read(t, "junit.earlier.xml") != failing || d.read(t, "junit.earlier-2.xml") != passing || d.read(t, "junit.xml") != passing {
		t.Error("a report was lost")
	}
}

func TestACommandIsRepeatedUntilItFails(t *testing.T) {
	t.Parallel()
	d := newRunDir(t)
	expectError(t, d.script(t, "cmd", `echo >>runs; test $(wc -l <runs) -lt 3`, RunOptions{UntilItFails: true}), events.TestFailure)
	if spec := d.spec(t, "cmd"); spec.Runs != 3 || spec.Failures != 1 {
		t.Errorf("%d of %d runs failed, want 1 of 3", spec.Failures, spec.Runs)
	}
}

package rundir_test

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

// variant begins a run whose cluster is of the version.
func variant(t *testing.T, dir, name, version string, matrix ...string) run {
	r := claim(t, dir, rundir.Options{})
	r.Emit(events.Event{Run: &events.Run{Schema: events.Schema, ID: dir, Tests: true, Variant: name, Matrix: matrix,
		Rerun: []string{"kubetest", "--extract=" + version}}})
	r.Emit(events.Event{Cluster: &events.Cluster{Name: "dev", Deployment: "local", ServerVersion: version}})
	return r
}

// matrixRun has a test that fails on one version, a flaky one, a variant whose Up fails and one that never starts.
func matrixRun(t *testing.T) string {
	names := []string{"extract=v1.32.3", "extract=v1.33.4", "extract=v1.34.3", "extract=v1.35.0"}
	parent := claim(t, t.TempDir(), rundir.Options{})
	parent.Emit(events.Event{Run: &events.Run{Schema: events.Schema, ID: "parent", Tests: true, Matrix: names,
		Args: []string{"kubetest", "--matrix"}}})
	child := func(i int) run {
		return variant(t, parent.VariantDir(names[i]), names[i], strings.TrimPrefix(names[i], "extract="), names...)
	}
	old := child(0).step("Up", events.Passed)
	failed := events.Test{ID: "b", Name: "new field", Status: events.Failed, Message: "unknown field", Log: old.log("b", "the log"),
		InJUnit: true}
	write(t, old.Path(), "junit_own.xml", "<testsuite/>")
	write(t, old.Path(), rundir.CoverageFile, "mode: count\na.go:1.1,2.2 1 2\na.go:3.1,4.2 1 0\n")
	old.specs(nil, spec("steady", events.Passed), failed, spec("shaky", events.Passed)).finish()
	middle := child(1).step("Up", events.Passed)
	write(t, middle.Path(), rundir.CoverageFile, "mode: count\na.go:1.1,2.2 1 3\nb.go:1.1,2.2 1 1\n")
	middle.specs(nil, spec("steady", events.Passed), events.Test{ID: "b", Name: "new field", Status: events.Passed},
		spec("shaky", events.Flaky)).finish()
	child(2).specs(nil, spec("steady", "")).step("Up", events.Failed).finish()
	parent.MergeVariants(map[string]error{names[3]: errors.New("out of memory")})
	return parent.finish()
}

func TestAMatrixKeepsItsVariantsApart(t *testing.T) {
	dir := matrixRun(t)
	own, err := rundir.ReadResult(dir)
	must(t, err)
	out := t.TempDir()
	merged, _, err := rundir.Report(t.Context(), []string{dir}, out, rundir.Options{})
	must(t, err)
	want := []events.Variant{
		{Name: "extract=v1.32.3", Verdict: "failed", ServerVersion: "v1.32.3"},
		{Name: "extract=v1.33.4", Verdict: "passed", ServerVersion: "v1.33.4"},
		{Name: "extract=v1.34.3", Verdict: "infrastructure", ServerVersion: "v1.34.3", Untested: "Up failed"},
		{Name: "extract=v1.35.0", Verdict: "infrastructure", Untested: "the variant did not run: out of memory"},
	}
	for _, c := range []struct {
		dir    string
		result events.Result
	}{{dir, own}, {out, merged}} {
		if diff := cmp.Diff(want, c.result.Variants); diff != "" || len(c.result.Specs) != 7 || c.result.ExitCode == 0 {
			t.Errorf("%d specs, exit %d\n%s", len(c.result.Specs), c.result.ExitCode, diff)
		}
		contains(t, read(t, c.dir, c.result.Specs[1].Log), "the log")
		contains(t, read(t, c.dir, "junit_specs.xml"), `name="new field [extract=v1.32.3]"`, `name="new field [extract=v1.33.4]"`,
			`tests="7" failures="1"`)
		contains(t, read(t, c.dir, "junit_runner.xml"), `name="Up [extract=v1.34.3]"`)
		contains(t, read(t, c.dir, "report.html"), "fails only on extract=v1.32.3", "flaky on extract=v1.33.4",
			"<code>kubetest --extract=v1.32.3 --focus")
		contains(t, read(t, c.dir, rundir.CoverageFile), "mode: count\na.go:1.1,2.2 1 5\na.go:3.1,4.2 1 0\nb.go:1.1,2.2 1 1\n")
		want[3].Verdict, want[3].Untested = "failed", "the variant is in no report"
	}
	for name := range files(t, dir) {
		if isJUnit, _ := path.Match("junit*.xml", path.Base(name)); isJUnit && path.Dir(name) != "." {
			t.Errorf("a dashboard would count %s too", name)
		}
	}

	start(t, dir, "next").finish()
	if moved, err := rundir.ReadResult(dir + "/previous/1"); err != nil || read(t, dir+"/previous/1", moved.Specs[1].Log) != "the log" {
		t.Errorf("the variants did not move with their matrix: %v", err)
	}
}

func TestRunsOfDifferentVersionsAreNeverMergedAsAFlake(t *testing.T) {
	run := func(version string, status events.Status) string {
		return variant(t, t.TempDir(), "", version).specs(nil, spec("a", status)).finish()
	}
	out := t.TempDir()
	got := merge(t, out, run("v1.32.3", events.Failed), run("v1.33.4", events.Passed), run("v1.33.4", events.Passed))
	if len(got.Specs) != 2 || got.Specs[0].Variant != "extract=v1.32.3" || got.Specs[0].Runs != 0 || got.Specs[1].Runs != 2 {
		t.Errorf("got %+v", got.Specs)
	}
	contains(t, read(t, out, "report.html"), "fails only on extract=v1.32.3")
	if same := merge(t, t.TempDir(), run("v1.33.4", events.Failed), run("v1.33.4", events.Passed)); len(same.Specs) != 1 ||
		same.Variants != nil {
		t.Errorf("runs of one version gave %+v", same)
	}
}

func TestARunBesideAMatrixJoinsTheGrid(t *testing.T) {
	again := variant(t, t.TempDir(), "", "v1.32.3").specs(nil, events.Test{ID: "b", Name: "new field", Status: events.Failed}).finish()
	if got := merge(t, t.TempDir(), matrixRun(t), again); len(got.Specs) != 7 || got.Specs[1].Failures != 2 {
		t.Errorf("a run of one of its versions gave %+v", got.Specs)
	}
	named := variant(t, t.TempDir(), "MODE=old", "v1.32.3").specs(nil, spec("a", events.Passed)).finish()
	if got := merge(t, t.TempDir(), named, again).Variants; len(got) != 2 || got[1].Name != "default" || got[1].Verdict != "failed" {
		t.Errorf("a run that differs in nothing known gave %+v", got)
	}
}

func TestEveryVariantNeedsEveryShard(t *testing.T) {
	cell := func(name string, index int, status events.Status) string {
		r := variant(t, t.TempDir(), name, "v1.34.3")
		parent := events.Test{ID: fmt.Sprint(index), Name: fmt.Sprint("Test", index), Status: status, Group: true}
		r.specs(&events.Shard{Index: index, Count: 2, Total: 2, Digest: name}, parent)
		return r.specs(nil, events.Test{ID: parent.ID + "/a", Name: parent.Name + "/a", Status: status},
			events.Test{ID: parent.ID + "/b", Name: parent.Name + "/b", Status: status}).finish()
	}
	dirs := []string{cell("env=a", 1, events.Passed), cell("env=a", 2, events.Passed), cell("env=b", 1, events.Passed),
		cell("env=b", 2, events.Passed)}
	if got := merge(t, t.TempDir(), dirs...); got.ExitCode != 0 || len(got.Specs) != 8 {
		t.Errorf("all shards gave %d specs and %v", len(got.Specs), got.Problems)
	}
	got := merge(t, t.TempDir(), dirs[:3]...)
	if len(got.Problems) != 1 || got.Problems[0].Text() != "env=b: shard 2/2 is missing: 1 of 2 specs are in no report" ||
		got.Variants[0].Verdict != "passed" || got.Variants[1].Verdict != "failed" {
		t.Errorf("got %v and %v", got.Problems, got.Variants)
	}
}

func TestNamesakesInOtherStepsAndPackagesAreOtherTests(t *testing.T) {
	r := start(t, t.TempDir(), "a")
	for i, test := range []events.Test{{Step: "before", Package: "a"}, {Step: "after", Package: "a"}, {Step: "after", Package: "b"}} {
		test.ID, test.Name, test.Status = "1", "TestScale", []events.Status{events.Failed, events.Passed, events.Passed}[i]
		r.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{test}}})
		r.Emit(events.Event{Spec: &test})
	}
	out := t.TempDir()
	merge(t, out, r.finish())
	for _, dir := range []string{r.Path(), out} {
		contains(t, read(t, dir, "junit_specs.xml"), `tests="3" failures="1"`, `name="TestScale" classname="a"`,
			`name="TestScale [after]" classname="a"`, `name="TestScale" classname="b"`)
	}
}

package rundir_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

// onCluster begins a command on a kept cluster. It tests if it has specs, and keeps the cluster unless its ID is "down".
func onCluster(t *testing.T, dir, id, cluster string, specs ...events.Test) run {
	r := claim(t, dir, rundir.Options{Continues: []string{cluster}})
	r.Emit(events.Event{Run: &events.Run{Schema: events.Schema, ID: id, Tests: specs != nil, Args: []string{"kubetest", "--" + id},
		Rerun: []string{"kubetest", "--up", "--" + id}}})
	event := &events.Cluster{Name: "dev", ID: cluster}
	if id != "down" {
		event.Kept = &events.Kept{Rerun: []string{"kubetest", "--cluster=dev"}}
	}
	r.Emit(events.Event{Cluster: event})
	if r.step(id, events.Passed); specs != nil {
		r.specs(nil, specs...)
	}
	return r
}

func TestTheCommandsOnOneClusterMakeOneReport(t *testing.T) {
	dir := t.TempDir()
	onCluster(t, dir, "up", "one").finish()
	failing := onCluster(t, dir, "first", "one", spec("a", events.Failed), spec("b", events.Passed))
	write(t, dir, "junit_own.xml", "<testsuite/>")
	failing.finish()
	contains(t, read(t, dir, "report.html"), "<code>kubetest --cluster=dev --focus=")

	passing := onCluster(t, dir, "second", "one", spec("a", events.Passed), spec("c", events.Passed))
	if passing.finish(); passing.Result().ExitCode != 0 {
		t.Errorf("a command that passed has the result %+v", passing.Result())
	}
	contains(t, read(t, dir, "report.html"), "<code>kubetest --cluster=dev --focus=")
	onCluster(t, dir, "down", "one").finish()
	if strings.Contains(read(t, dir, "result.json"), `"verdict": "passed"`) {
		t.Error("a search for the verdict finds a pass")
	}

	for _, path := range []string{dir, filepath.Join(dir, "result.json")} {
		r, err := rundir.ReadResult(path)
		must(t, err)
		got := fmt.Sprint(r.Verdict, " ", len(r.Commands), len(r.Steps), len(r.Specs), r.Specs[0].Failures, r.Specs[0].Runs,
			r.Clusters[0].Kept)
		if want := "failed 4 4 3 1 2 <nil>"; got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	contains(t, read(t, dir, "junit_specs.xml"), `tests="3" failures="1"`)
	contains(t, read(t, dir, "junit_own.xml"), "<testsuite/>")
	contains(t, read(t, dir, "report.html"), "<h1>Failed</h1>", "<code>kubetest --up --first --focus=")
	if last, err := rundir.LastTests(dir); err != nil || last.Run.ID != "second" {
		t.Errorf("the last tests are %+v, %v", last.Run, err)
	}
	if got := merge(t, t.TempDir(), dir); got.ExitCode != 1 || len(got.Specs) != 3 {
		t.Errorf("merged, it is %+v", got)
	}

	onCluster(t, dir, "up", "another").finish()
	contains(t, read(t, dir, "result.json"), `"verdict": "passed"`)
	contains(t, read(t, dir, "previous/1/result.json"), `"verdict": "failed"`)
	contains(t, read(t, dir, "previous/1/junit_own.xml.old"), "<testsuite/>")
}

func TestACommandThatDiedStaysInTheReport(t *testing.T) {
	dir := t.TempDir()
	onCluster(t, dir, "up", "one").finish()
	must(t, onCluster(t, dir, "test", "one", spec("hung", events.Running)).Close())
	if _, err := rundir.Reopen(t.Context(), dir, "up", rundir.Options{}); err == nil {
		t.Error("a command that had ended was reopened")
	}
	d, err := rundir.Reopen(t.Context(), dir, "test", rundir.Options{})
	must(t, err)
	must(t, d.Close())
	onCluster(t, dir, "down", "one").finish()
	contains(t, read(t, dir, "result.json"), `"exitCode": 3`, "the run did not finish", "the spec was still running")
}

func TestMergeLeavesNoRunOut(t *testing.T) {
	failing := func(dir string) string { return start(t, dir, "failing").specs(nil, spec("a", events.Failed)).finish() }
	for name, hide := range map[string]func(root string){
		"moved aside by a later run": func(root string) { failing(root) },
		"deep down":                  func(root string) { failing(root + "/a/b/c/d/e/f/g") },
		"among another run's logs":   func(root string) { failing(root + "/logs/nested/run") },
		"behind a link":              func(root string) { link(t, failing(t.TempDir()), root+"/link") },
		"only in a merged report":    func(root string) { merge(t, root+"/merged", failing(t.TempDir())) },
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			hide(root)
			start(t, root, "passing").specs(nil, spec("b", events.Passed)).finish()
			if got := merge(t, t.TempDir(), root); got.ExitCode != 1 || len(got.Specs) != 2 {
				t.Errorf("got %+v", got)
			}
		})
	}
}

package rundir_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

func merge(t *testing.T, out string, dirs ...string) events.Result {
	t.Helper()
	all, err := rundir.Merge(dirs)
	must(t, err)
	r := claim(t, out, rundir.Options{})
	for _, e := range all {
		r.Emit(e)
	}
	must(t, r.WriteReports())
	must(t, r.Close())
	result, err := rundir.ReadResult(out)
	must(t, err)
	return result
}

// shard begins one of two shards of a plan of three specs.
func shard(t *testing.T, dir string, index int, digest string, specs ...events.Test) run {
	r := start(t, dir, fmt.Sprint("run-", index)).step("Test", events.Passed)
	for i := range specs {
		specs[i].Log = r.log("specs/same-name", "log of "+specs[i].Name)
	}
	return r.specs(&events.Shard{Index: index, Count: 2, Total: 3, Digest: digest}, specs...)
}

func TestMergeGivesOneVerdict(t *testing.T) {
	a, b, c := spec("a", events.Passed), spec("b", events.Passed), spec("c", events.Passed)
	first := shard(t, t.TempDir(), 1, "plan", a, b).finish()
	second := shard(t, t.TempDir(), 2, "plan", c).finish()
	for name, c := range map[string]struct {
		others  []string
		exit    int
		problem string
	}{
		"whole":           {[]string{second}, 0, "[]"},
		"named twice":     {[]string{second, first + "/."}, 0, "[]"},
		"missing shard":   {nil, 1, "shard 2/2 is missing: 1 of 3 specs are in no report"},
		"duplicate shard": {[]string{second, shard(t, t.TempDir(), 2, "plan", c).finish()}, 1, "shard 2/2 is there twice"},
		"foreign shard":   {[]string{shard(t, t.TempDir(), 2, "other", c).finish()}, 1, "comes from a different plan"},
		"missing spec":    {[]string{shard(t, t.TempDir(), 2, "plan", b).finish()}, 1, "specs are missing: 1 of 3"},
		"spec not run": {[]string{shard(t, t.TempDir(), 2, "plan", spec("c", "")).finish()}, 1,
			"shard-2: 1 of 1 planned specs have no result"},
		"failed spec":    {[]string{shard(t, t.TempDir(), 2, "plan", spec("c", events.Failed)).finish()}, 1, "[]"},
		"unfinished run": {[]string{shard(t, t.TempDir(), 2, "plan", c).Path()}, 3, "shard-2: the run did not finish"},
	} {
		t.Run(name, func(t *testing.T) {
			result := merge(t, t.TempDir(), append([]string{first}, c.others...)...)
			if contains(t, fmt.Sprint(result.Problems), c.problem); result.ExitCode != c.exit {
				t.Errorf("exit %d, want %d", result.ExitCode, c.exit)
			}
		})
	}
}

func TestMergedLogsWorkFromTheOutputDirectory(t *testing.T) {
	for _, out := range []string{"elsewhere", "downloads", "downloads/merged", "downloads/one"} {
		t.Run(out, func(t *testing.T) {
			root := t.TempDir()
			downloads, out := filepath.Join(root, "downloads"), filepath.Join(root, out)
			shard(t, downloads+"/one", 1, "plan", spec("a", events.Passed), spec("b", events.Failed)).finish()
			shard(t, downloads+"/two/artifacts", 2, "plan", spec("c", events.Passed)).finish()
			start(t, downloads+"/two/artifacts", "down").step("TearDown", events.Passed).finish()
			merge(t, out, downloads)
			result := merge(t, out, downloads) // the first report is no input to the second
			must(t, os.Rename(out, root+"/published"))
			must(t, os.RemoveAll(downloads))
			if len(result.Specs) != 3 || len(result.Steps) != 3 || len(result.Problems) != 0 {
				t.Fatalf("got %+v", result)
			}
			for _, spec := range result.Specs {
				contains(t, read(t, root+"/published", spec.Log), "log of "+spec.Name)
			}
		})
	}
}

func TestALaterSuccessHidesNoFailureAndRatesAddUp(t *testing.T) {
	repeated := start(t, t.TempDir(), "a").specs(nil, events.Test{ID: "1", Name: "a", Status: events.Failed, Message: "why"})
	for attempt, status := range []events.Status{events.Passed, events.Failed, events.Passed} {
		repeated.Emit(events.Event{Spec: &events.Test{ID: "1", Attempt: attempt + 1, Status: status}})
	}
	again := start(t, t.TempDir(), "b").specs(nil, events.Test{ID: "1", Name: "other", Status: events.Passed},
		events.Test{ID: "2", Name: "a", Status: events.Passed})
	out := t.TempDir()
	result := merge(t, out, repeated.finish(), again.finish())
	if got := result.Specs[0]; result.ExitCode != 1 || len(result.Specs) != 2 || got.Message != "why" {
		t.Errorf("got %+v", result)
	}
	contains(t, read(t, out, "report.html"), "failed 2 of 5 runs (40%)")
}

func TestAClusterIsStillUpOnlyIfTheLastRunSaysSo(t *testing.T) {
	dir := t.TempDir()
	tested := start(t, dir, "test").specs(nil, spec("a", events.Passed))
	tested.Emit(events.Event{Cluster: &events.Cluster{Name: "dev", Kept: &events.Kept{Remove: "kubetest --down"}}})
	if got := merge(t, t.TempDir(), tested.finish()).Clusters; len(got) != 1 || got[0].Kept == nil {
		t.Errorf("before --down, the clusters are %+v", got)
	}
	start(t, dir, "down").step("TearDown", events.Passed).finish()
	result := merge(t, t.TempDir(), dir)
	if len(result.Clusters) != 1 || result.Clusters[0].Kept != nil || result.Specs[0].Cluster != "previous-1" {
		t.Errorf("after --down, got %+v", result)
	}
}

func TestMergeCopiesNoFileFromOutsideARun(t *testing.T) {
	root := t.TempDir()
	write(t, root, "private", "private")
	r := start(t, root+"/run", "a")
	must(t, os.Symlink(root+"/private", root+"/run/logs/link"))
	r.specs(nil, events.Test{ID: "1", Name: "a", Status: events.Passed, Log: "../private"},
		events.Test{ID: "2", Name: "b", Status: events.Passed, Log: "logs/link"})
	for _, spec := range merge(t, t.TempDir(), r.finish()).Specs {
		if spec.Log != "" {
			t.Errorf("%s was copied", spec.Log)
		}
	}
}

func TestMergeNamesEveryDirectoryWithoutARun(t *testing.T) {
	empty := t.TempDir()
	_, err := rundir.Merge([]string{empty, empty + "/absent", start(t, t.TempDir(), "a").finish()})
	contains(t, fmt.Sprint(err), empty+" holds no kubetest run", "absent: no such file")
}

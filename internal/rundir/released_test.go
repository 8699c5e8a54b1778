package rundir_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

// released holds run directories that release a158295 wrote, less their report.html.
const released = "testdata/a158295"

func TestTheRecordsOfTheLastReleaseGiveTheResultsThatItGave(t *testing.T) {
	for _, name := range []string{"sharded/shard-1", "sharded/shard-2", "sharded/merged", "phases", "phases/previous/1",
		"phases/previous/2"} {
		dir := filepath.Join(released, name)
		then, err := rundir.ReadResult(filepath.Join(dir, "result.json"))
		must(t, err)
		now, err := rundir.ReadResult(dir)
		must(t, err)
		if diff := cmp.Diff(then, now, cmpopts.EquateEmpty(), cmpopts.EquateApprox(0, 0.002)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestRunsOfTheLastReleaseMerge(t *testing.T) {
	out := t.TempDir()
	got := merge(t, out, released+"/sharded") // with the report that the release made of them
	var statuses []string
	for _, test := range got.Specs {
		statuses = append(statuses, test.Name+" "+string(test.Status))
	}
	if want := "[sig-apps] sells passed, refunds failed, restocks flaky, ships skipped"; strings.Join(statuses, ", ") != want ||
		got.Specs[1].Runs != 0 || got.Problems != nil {
		t.Errorf("got %q, %+v", statuses, got)
	}
	contains(t, read(t, out, got.Specs[1].Log), "no money")
	contains(t, read(t, out, "report.html"), "--focus=&#39;^Shop refunds$&#39;")

	if got := merge(t, out, released+"/phases"); got.ExitCode != 1 || got.Count(events.Failed) != 2 || got.Steps[0].Name != "Up" {
		t.Errorf("the three commands gave %+v", got)
	}
}

func TestARunOfTheLastReleaseMovesAsideWhole(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(released+"/sharded/shard-1")))
	before := files(t, dir)
	start(t, dir, "down").finish()
	after := files(t, filepath.Join(dir, "previous/1"))
	for name, content := range before {
		if moved, ok := after[name]; (!ok || moved != content) && after[name+".old"] != content {
			t.Errorf("%s did not move", name)
		}
	}
	if last, err := rundir.LastTests(dir); err != nil || last.Count(events.Failed) != 1 {
		t.Errorf("the last tests are %+v, %v", last, err)
	}
}

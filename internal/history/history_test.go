package history_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/history"
	"github.com/kubetest/kubetest/internal/owners"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, content string) {
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(content), 0o644))
}

// record writes the events of a run that began on a day of January. Each test is its name and a letter for its status.
func record(t *testing.T, dir string, day int, run events.Run, more events.Event, tests ...string) {
	statuses := map[byte]events.Status{'.': events.Passed, 'F': events.Failed, '~': events.Flaky, '-': events.Skipped}
	run.Schema, run.Tests = events.Schema, true
	if run.ID == "" {
		run.ID = fmt.Sprint("run-", day)
	}
	all := []events.Event{{Run: &run}, more}
	for _, test := range tests {
		name := test[:len(test)-1]
		result := events.Test{ID: name, Name: name, Owner: "earlier-team", Status: statuses[test[len(test)-1]], Seconds: float64(day)}
		all = append(all, events.Event{Plan: &events.Plan{Specs: []events.Test{result}}}, events.Event{Spec: &result})
	}
	var lines bytes.Buffer
	for _, e := range append(all, events.Event{End: &events.End{}}) {
		e.Time = time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC)
		must(t, json.NewEncoder(&lines).Encode(e))
	}
	write(t, filepath.Join(dir, "events.jsonl"), lines.String())
}

func at(commit string) events.Event {
	return events.Event{Metadata: map[string]string{history.CommitKey: commit}}
}

func read(t *testing.T, options history.Options, dirs ...string) history.History {
	t.Helper()
	if options.Unreadable == nil {
		options.Unreadable = func(err error) { t.Error(err) }
	}
	h, err := history.Read(t.Context(), dirs, options)
	must(t, err)
	return h
}

func TestAFlakeIsToldFromABreakage(t *testing.T) {
	want := map[string]string{
		"........": "passing false 0/8", "--------": "never-ran false 0/0", "FFFFFFFF": "broken false 8/8 since c0",
		".....FFF": "broken false 3/8 since c5", "....F-F-": "broken false 2/6 since c4", ".......F": "broken false 1/8 since c7",
		".F.F.F.F": "flaky true 4/8", "...F....": "flaky true 1/8", "......~.": "flaky true 1/8", "F..F....": "flaky true 2/8",
		"..FFF...": "fixed false 3/8", "F.......": "fixed false 1/8", ".F..FFFF": "broken true 5/8 since c4",
		"FFF..FFF": "broken false 6/8 since c5", "....FF..": "flaky true 2/8", // it passed again on the same commit
	}
	dir := t.TempDir()
	for i, commit := range strings.Fields("c0 c1 c2 c3 c4 c5 c5 c7") {
		var tests []string
		for results := range want {
			tests = append(tests, results+results[i:i+1])
		}
		record(t, filepath.Join(dir, fmt.Sprint(9-i)), i+1, events.Run{}, at(commit), tests...) // the names sort against the time
	}
	got := map[string]string{}
	for _, test := range read(t, history.Options{}, dir).Tests {
		got[test.Name] = fmt.Sprintf("%s %v %d/%d", test.Trend, test.Flaky, test.Failures, test.Runs)
		if test.Since != nil {
			got[test.Name] += " since " + test.Since.Commit
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestVariantsStayApartAndNoRunCountsTwice(t *testing.T) {
	t.Chdir(t.TempDir())
	on := func(version string) events.Event {
		return events.Event{Cluster: &events.Cluster{Deployment: "local", ServerVersion: version}}
	}
	record(t, "a/previous/1", 1, events.Run{}, on("v1.33.1"), "sells.", "ships.")
	record(t, "a", 2, events.Run{}, on("v1.34.1"), "sells.")
	record(t, "copy", 2, events.Run{}, on("v1.34.1"), "sells.")
	record(t, "b", 3, events.Run{}, on("v1.33.2"), "sellsF", "ships~")
	record(t, "c", 4, events.Run{}, on("v1.34.1"), "sells.")
	record(t, "merged", 3, events.Run{ID: "merged", Merged: []string{"run-3", "run-4"}}, at(""), "sellsF")
	record(t, "matrix", 5, events.Run{Variant: "MODE=old"}, at("abc"), "sellsF")
	record(t, "matrix/variants/MODE-old", 5, events.Run{ID: "child", Variant: "MODE=old"}, at("abc"), "sellsF")
	write(t, "other/result.json", `{"of": "another program"}`)
	write(t, "torn/events.jsonl", "nonsense\n")
	write(t, "torn/report.html", "")
	table, err := owners.Parse([]byte("name,owner\nsells,team-shop\n"))
	must(t, err)
	var unreadable []error
	h := read(t, history.Options{Owners: table, Unreadable: func(err error) { unreadable = append(unreadable, err) }}, ".", "a")
	var out bytes.Buffer
	must(t, h.Print(&out))
	const want = `team-shop
  broken     F  100%    5.0s  sells (MODE=old)
            it has failed since its first run, commit abc (2030-01-05 00:00 UTC), in ./matrix
  broken    .F   50%    3.0s  sells (extract=v1.33)
            it last passed at 2030-01-01 00:00 UTC, and has failed since 2030-01-03 00:00 UTC, in ./b
  passing   ..    0%    4.0s  sells (extract=v1.34)

earlier-team
  flaky     .~   50%    3.0s  ships (extract=v1.33)

A line has a test's last results (. passed, F failed, ~ both, - did not run), failure rate and median time.
2 broken, 1 flaky, 1 passing in 5 runs, from 2030-01-01 00:00 UTC to 2030-01-05 00:00 UTC
`
	if diff := cmp.Diff(want, out.String()); diff != "" || len(unreadable) != 1 {
		t.Error(diff, unreadable)
	}
	page, err := h.Page("out")
	if must(t, err); !bytes.Contains(page, []byte(`href="./../b/report.html#test-sells"`)) {
		t.Errorf("no link leads to the failure:\n%s", page)
	}
	for _, dir := range []string{"other", "absent", "gs://bucket"} {
		if _, err := history.Read(t.Context(), []string{dir}, history.Options{}); err == nil || !strings.Contains(err.Error(), dir) {
			t.Errorf("%s gave %v", dir, err)
		}
	}
}

// dirStore serves a directory as a bucket.
type dirStore struct{ root fs.FS }

func (s dirStore) Open(_ context.Context, at bucket.URL) (io.ReadCloser, int64, error) {
	file, err := s.root.Open(at.Path)
	return file, 0, err
}

func (s dirStore) List(_ context.Context, at bucket.URL) (names []string, err error) {
	entries, err := fs.ReadDir(s.root, at.Path)
	for _, entry := range entries {
		names = append(names, entry.Name()+map[bool]string{true: "/"}[entry.IsDir()])
	}
	return names, err
}

func TestABucketInProwsLayout(t *testing.T) {
	t.Chdir(t.TempDir())
	for day, test := range []string{"sells.", "sellsF"} {
		build := fmt.Sprintf("pr-logs/pull/org_repo/%d/e2e/%d", 70+day, 9+day)
		record(t, build+"/artifacts", day+1, events.Run{}, at(""), test)
		write(t, build+"/started.json", fmt.Sprintf(`{"repo-commit": "c%d"}`, day))
		write(t, fmt.Sprintf("pr-logs/directory/e2e/%d.txt", 9+day), "gs://ci/"+build)
	}
	write(t, "pr-logs/directory/e2e/latest-build.txt", "10")
	write(t, "pr-logs/pull/org_repo/72/e2e/11/started.json", "{}") // it is still running
	for _, dir := range []string{"gs://ci/pr-logs/directory/e2e", "gs://ci/pr-logs/pull/", "gs://ci/pr-logs", "pr-logs"} {
		test := read(t, history.Options{Store: dirStore{root: os.DirFS(".")}}, dir).Tests[0]
		if test.Runs != 2 || test.Since == nil || test.Since.Commit != "c1" || test.LastPass.Commit != "c0" {
			t.Errorf("%s gave %+v", dir, test)
		}
	}
}

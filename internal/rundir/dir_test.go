package rundir_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

func TestLiveRunsNeverShareADirectory(t *testing.T) {
	dir := t.TempDir()
	paths := make([]string, 8)
	var wg sync.WaitGroup
	for i := range paths {
		wg.Go(func() {
			if d, err := rundir.Claim(t.Context(), dir, rundir.Options{}); err != nil {
				t.Error(err)
			} else {
				t.Cleanup(func() { d.Close() })
				paths[i] = strings.TrimPrefix(d.Path(), dir)
			}
		})
	}
	wg.Wait()
	slices.Sort(paths)
	if want := []string{"", "/run-2", "/run-3", "/run-4", "/run-5", "/run-6", "/run-7", "/run-8"}; !slices.Equal(paths, want) {
		t.Errorf("got %q, want %q", paths, want)
	}
}

func TestAnEarlierRunMovesAsideAndTheUsersFilesStay(t *testing.T) {
	dir := t.TempDir()
	users := []string{"junit_unit.xml", "logs/up.log", "notes.txt"}
	for _, name := range users {
		write(t, dir, name, secret)
	}
	first := start(t, dir, "test").specs(nil, spec("a", events.Passed))
	first.log("up", "ours")
	write(t, dir, "logs/node/kubelet.log", "collected")
	write(t, dir, "junit_01.xml", "a tester's")
	write(t, dir, "suite-002/junit_01.xml", "a suite's")
	must(t, first.RedactFiles(t.Context()))
	first.finish()
	write(t, dir, "logs/later.txt", secret)
	start(t, dir, "down").finish()

	got := files(t, dir)
	want := []string{
		"events.jsonl", "junit_runner.xml", "junit_unit.xml", "logs/later.txt", "logs/up.log", "metadata.json", "notes.txt",
		"previous/1/events.jsonl", "previous/1/junit_01.xml.old", "previous/1/junit_runner.xml.old", "previous/1/junit_specs.xml.old",
		"previous/1/logs/.files",
		"previous/1/logs/node/kubelet.log", "previous/1/logs/up-2.log", "previous/1/metadata.json", "previous/1/report.html",
		"previous/1/result.json",
		"previous/1/suite-002/junit_01.xml.old", "report.html", "result.json",
	}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(got))); diff != "" {
		t.Error(diff)
	}
	for _, name := range users {
		if got[name] != secret {
			t.Errorf("the user's %s became %q", name, got[name])
		}
	}
	if result, err := rundir.LastTests(dir); err != nil || result.Run.ID != "test" || result.ExitCode != 0 {
		t.Errorf("the last test run is %+v, %v", result, err)
	}
}

func TestFilesThatOthersWriteUnderOurNamesAreKept(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "metadata.json", `{"job": {"n": 1}}`)
	r := start(t, dir, "a")
	must(t, r.WriteReports())
	write(t, dir, "junit_runner.xml", "<testsuite/>")
	r.Emit(events.Event{Metadata: map[string]string{"job-version": "v1.34.3"}})
	r.finish()
	contains(t, read(t, dir, "metadata.json"), `"n": 1`, `"job-version": "v1.34.3"`)
	contains(t, read(t, dir, "junit_runner_tester1.xml"), "<testsuite/>")
	contains(t, read(t, dir, "junit_runner.xml"), `<testsuite name="kubetest"`)
}

func TestAnUnfinishedRunPassesInNoReport(t *testing.T) {
	r := start(t, t.TempDir(), "a").step("Test", events.Passed).specs(nil, spec("a", events.Passed))
	must(t, r.WriteReports())
	for name, want := range map[string]string{
		"result.json": `"exitCode": 3`, "metadata.json": `"kubetest-verdict": "infrastructure"`, "report.html": "<h1>Not finished</h1>",
		"junit_runner.xml": `failures="1"`, "junit_specs.xml": `failures="1"`,
	} {
		contains(t, read(t, r.Path(), name), want)
	}
	r.finish()
	for name, want := range map[string]string{
		"result.json": `"exitCode": 0`, "metadata.json": `"kubetest-verdict": "passed"`, "report.html": "<h1>Passed</h1>",
		"junit_runner.xml": `tests="1" failures="0"`, "junit_specs.xml": `tests="1" failures="0"`,
	} {
		contains(t, read(t, r.Path(), name), want)
	}
}

func TestReopenCompletesARunThatDiedInMidLine(t *testing.T) {
	dir := t.TempDir()
	r := start(t, dir, "a").step("Test", events.Running).specs(nil, spec("one", events.Passed), spec("hung", events.Running),
		spec("later", ""))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := rundir.Reopen(ctx, dir, "a", rundir.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("reopening a live run gave %v", err)
	}
	must(t, r.WriteReports())
	must(t, r.Close())
	write(t, dir, "events.jsonl", read(t, dir, "events.jsonl")+`{"time":"20`)

	d, err := rundir.Reopen(t.Context(), dir, "a", rundir.Options{})
	must(t, err)
	run{d, t}.step("TearDown", events.Passed).finish()
	result, err := rundir.ReadResult(dir)
	must(t, err)
	got := fmt.Sprint(result.ExitCode, result.Specs[0].Status, " ", result.Specs[1].Status, " ", result.Specs[2].Status, " ",
		result.Steps[1].Name)
	if want := "3passed failed not-run TearDown"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if names := slices.Sorted(maps.Keys(files(t, dir))); len(names) != 6 {
		t.Errorf("the directory holds %q", names)
	}

	start(t, dir, "b")
	for _, path := range []string{dir, filepath.Join(dir, "gone")} {
		_, err := rundir.Reopen(t.Context(), path, "a", rundir.Options{})
		contains(t, fmt.Sprint(err), "is gone or belongs to another run")
	}
}

type collector []events.Event

func (c *collector) Emit(e events.Event) { *c = append(*c, e) }

func TestNoFileAndNoObserverGetsASecret(t *testing.T) {
	const token = "plain-t0ken"
	var seen collector
	r := claim(t, t.TempDir(), rundir.Options{Redactor: rundir.NewRedactor([]string{"TOKEN=" + token}, nil),
		Observers: []events.Sink{&seen}})
	failed := events.Test{
		ID: token, Name: token, Labels: []string{token}, Location: token, Status: events.Failed, Log: r.log("specs/"+token, token),
		Message: token, Output: token + strings.Repeat("x", 32<<10-10), // the cap would cut through it
		Measurements: []events.Measurement{{Name: token, Value: 1}, {Name: "not a number", Value: math.NaN()}},
	}
	r.specs(nil, failed)
	for _, e := range []events.Event{
		{Run: &events.Run{Args: []string{token}, Rerun: []string{token}}},
		{Step: &events.Step{Name: token, Status: events.Failed, Message: token}},
		{Notice: token}, {Problem: &events.Problem{Message: token}}, {Metadata: map[string]string{token: token}},
		{Cluster: &events.Cluster{Simulated: []string{token}, Kept: &events.Kept{Remove: token}}},
		{Progress: &events.Progress{Text: "fetching " + token}},
	} {
		r.Emit(e)
	}
	for name, content := range files(t, r.finish()) {
		if strings.Contains(name+content, "t0ken") || strings.Contains(content, "fetching") {
			t.Errorf("%s holds the secret, or progress", name)
		}
	}
	if dump := cmp.Diff(collector(nil), seen); strings.Contains(dump, "t0ken") || seen[len(seen)-2].Progress.Text != "fetching "+mask {
		t.Errorf("the observer got %s", dump)
	}
	if failed.Labels[0] != token || r.Result().Count(events.Failed) != 1 {
		t.Error("redaction changed the sender's event, or parted a spec from its plan")
	}
}

func TestRedactFilesChangesOnlyThisRunsText(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	redactor := rundir.NewRedactor([]string{"TOKEN=" + secret}, nil)
	r := claim(t, dir, rundir.Options{Redactor: redactor, SkipDirs: []string{filepath.Join(dir, "state")}})
	other := start(t, dir, "other")
	write(t, outside, "target", secret)
	must(t, os.Symlink(filepath.Join(outside, "target"), filepath.Join(dir, "link")))
	untouched := map[string]string{
		"program": strings.Repeat("\x00\x01", 100) + secret, "state/key": secret, ".kube/config": secret,
		filepath.Base(other.Path()) + "/theirs.log": secret, "kubeconfig": "users: [{user: {token: in-use-token}}]",
	}
	for name, content := range untouched {
		write(t, dir, name, content)
	}
	must(t, redactor.AddKubeconfig(filepath.Join(dir, "kubeconfig")))
	redacted := []string{"logs/node/kubelet.log", "junit_01.xml", "tool/events.jsonl"}
	if os.Mkdir(filepath.Join(dir, "caf\xe9"), 0o755) == nil { // macOS allows only UTF-8
		redacted = append(redacted, "caf\xe9/node.log")
	}
	for _, name := range redacted {
		write(t, dir, name, "a\x00 "+secret+" in-use-token\nb")
	}
	must(t, r.RedactFiles(t.Context()))
	untouched["link"] = secret
	for _, name := range redacted {
		untouched[name] = "a\x00 " + mask + " " + mask + "\nb"
	}
	for name, want := range untouched {
		if got := read(t, dir, name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestWhatRedactionSparesIsNotPublished(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	start(t, dir, "earlier").finish()
	redactor := rundir.NewRedactor(nil, nil)
	r := claim(t, dir, rundir.Options{Redactor: redactor, SkipDirs: []string{filepath.Join(dir, "state")}})
	start(t, dir, "other")
	for _, name := range []string{"state/key", ".kube/config", "kubeconfig", "a/node.log", "z.txt"} {
		write(t, dir, name, "users: []")
	}
	must(t, redactor.AddKubeconfig(filepath.Join(dir, "kubeconfig")))
	write(t, outside, "target", secret)
	must(t, errors.Join(os.Symlink(outside+"/target", dir+"/file-link"), os.Symlink(outside, dir+"/dir-link"),
		syscall.Mkfifo(dir+"/pipe", 0o600)))
	if got, err := r.Publishable(t.Context()); err != nil || !slices.Equal(got, []string{"events.jsonl", "z.txt", "a/node.log"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLogNamesAreSafeAndUnique(t *testing.T) {
	r := start(t, t.TempDir(), "a")
	for _, c := range [][2]string{
		{"up", "logs/up.log"}, {"up.log", "logs/up-2.log"}, {"up-2", "logs/up-2-2.log"}, {"pods.json", "logs/pods.json"},
		{"../../etc/x", "logs/etc/x.log"}, {"", "logs/unnamed.log"}, {".files", "logs/files.log"},
		{"specs/[sig-apps] a \x00 <b>?", "logs/specs/sig-apps-a-b.log"},
		{strings.Repeat("n", 999), "logs/" + strings.Repeat("n", 120) + ".log"},
	} {
		if got := r.log(c[0], c[0]); got != c[1] || read(t, r.Path(), got) != c[0] {
			t.Errorf("Log(%q) is %s, want %s", c[0], got, c[1])
		}
	}
}

func TestABrokenDirectoryFailsOnceAndTheResultStaysRight(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	r := start(t, dir, "a")
	must(t, os.RemoveAll(dir))
	write(t, filepath.Dir(dir), "run", "a file in its place")
	w, _, err := r.Log("up")
	if _, writeErr := w.Write([]byte("line\n")); err == nil || writeErr != nil || r.WriteReports() == nil {
		t.Errorf("Log gave %v, and its writer %v", err, writeErr)
	}
	<-r.Failed()
	if r.specs(nil, spec("a", events.Failed)); r.Err().Error() != err.Error() || r.Result().Count(events.Failed) != 1 {
		t.Errorf("got %v and %+v", r.Err(), r.Result())
	}
}

func TestReadResultNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "damaged/events.jsonl", "{}\nnonsense\n{}\n")
	write(t, dir, "newer/events.jsonl", `{"run":{"schema":99}}`+"\n")
	write(t, dir, "other/result.json", `{"ok":true}`)
	for name, want := range map[string]string{".": "holds no kubetest run", "absent": "no such file",
		"damaged": "events.jsonl:2: not an event", "newer": "use a newer kubetest", "other": "not a kubetest result"} {
		_, err := rundir.ReadResult(filepath.Join(dir, name))
		contains(t, fmt.Sprint(err), want)
	}
}

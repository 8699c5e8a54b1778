package console_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/mattn/go-runewidth"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/console"
)

// failingRun returns the events of a run, one a second, whose failure has the given text.
func failingRun(text string) (all []events.Event, result events.Result) {
	bad := events.Test{ID: "2", Name: "[sig-apps] Job fails", Owner: "sig-apps", Status: events.Failed, Seconds: 2, Message: text,
		Location: "/src/e2e/job.go:7", Log: "logs/job.log"}
	good := events.Test{ID: "1", Name: "passes", Status: events.Passed}
	skipped := events.Test{ID: "3", Name: "skips", Status: events.Skipped, Message: "no disks"}
	all = []events.Event{
		{Run: &events.Run{Tests: true, Rerun: []string{"kubetest", "--test"}}},
		{Step: &events.Step{Name: "Test", Status: events.Running}},
		{Plan: &events.Plan{Suite: "suite", Specs: []events.Test{good, bad, skipped}}},
		{Spec: &good}, {Spec: &bad}, {Spec: &bad}, {Spec: &skipped},
		{Step: &events.Step{Name: "Test", Status: events.Failed, Class: events.TestFailure, Message: "1 spec failed"}},
		{Notice: "keeping the cluster"},
		{Cluster: &events.Cluster{Name: "dev", Simulated: []string{"nodes are hollow"},
			Kept: &events.Kept{Kubeconfig: "/my state/config", Remove: "kubetest --down --cluster=dev"}}},
		{End: &events.End{}},
	}
	var fold events.Fold
	for i := range all {
		all[i].Time = time.Date(2030, 1, 2, 10, 0, i, 0, time.UTC)
		fold.Add(all[i])
	}
	return all, fold.Result()
}

func show(w io.Writer, options console.Options, text string) {
	c := console.New(w, options)
	all, result := failingRun(text)
	for _, e := range all {
		c.Emit(e)
	}
	fmt.Fprint(c.Stream(), text)
	c.Summary(result, "/out")
	c.Close()
}

func TestPlainOutput(t *testing.T) {
	var out bytes.Buffer
	show(&out, console.Options{}, "expected 1\ngot 2")
	const want = `10:00:01 run   Test
10:00:04 FAIL  [sig-apps] Job fails  2.0s, owner sig-apps
  | expected 1
  | got 2
10:00:07 FAIL  Test  6.0s
  | 1 spec failed
10:00:08 note  keeping the cluster

Failures
FAIL  [sig-apps] Job fails  2.0s, owner sig-apps
  | expected 1
  | got 2
  at:     /src/e2e/job.go:7
  log:    /out/logs/job.log
  rerun:  kubetest --test --focus='^suite \[sig-apps\] Job fails$'

FAIL  Test  6.0s
  | 1 spec failed

Skipped
  1 x no disks

Simulated
  - nodes are hollow

Cluster dev is still up
  use:    export KUBECONFIG='/my state/config'
  remove: kubetest --down --cluster=dev

FAILED in 10.0s: 1 failed, 1 passed, 1 skipped (exit 1)
Reports: /out/report.html
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestUsersTextCannotSteerTheTerminalOrTheCI(t *testing.T) {
	var out bytes.Buffer
	show(&out, console.Options{Verbose: true}, "\x1b[2J\x1b]0;title\a\x1bc\u009b\u202e\b\xff\r::error::forged\n::stop-commands::x")
	if got := out.String(); strings.ContainsAny(got, "\x1b\a\u009b\u202e\b\r") || strings.Contains(got, "\n::") ||
		strings.Count(got, "  | ::stop-commands::x\n") != 3 {
		t.Errorf("got %q", got)
	}
}

func TestColourFollowsTheEnvironment(t *testing.T) {
	for env, want := range map[string]bool{"": false, "FORCE_COLOR": true, "FORCE_COLOR NO_COLOR": false} {
		var out bytes.Buffer
		show(&out, console.Detect(&out, func(name string) string { return map[bool]string{true: "1"}[strings.Contains(env, name)] }),
			"text")
		if got := strings.Contains(out.String(), "\x1b["); got != want {
			t.Errorf("with %q set, colour is %v", env, got)
		}
	}
}

// frames passes on each write.
type frames chan string

func (f frames) Write(p []byte) (int, error) {
	f <- string(p)
	return len(p), nil
}

func TestLiveLinesFitAndAreErased(t *testing.T) {
	out := make(frames, 1000)
	c := console.New(out, console.Options{Terminal: true, Width: 50})
	long := events.Test{ID: "1", Name: strings.Repeat("長い名前 ", 30), Status: events.Running}
	for _, e := range []events.Event{
		{Step: &events.Step{Name: "Up", Status: events.Running}},
		{Progress: &events.Progress{Step: "Up", Text: "kubectl", Done: 1 << 20, Total: 2 << 20}},
		{Plan: &events.Plan{Specs: []events.Test{long, {ID: "2"}}}},
		{Spec: &events.Test{ID: "2", Status: events.Passed}}, {Spec: &long},
	} {
		c.Emit(e)
	}
	frame := ""
	for !strings.Contains(frame, "長い") {
		frame = <-out
	}
	for _, want := range []string{" Up  ", "██████████░░░░░░░░░░ kubectl 1.0/2.0 MiB", "1/2 tests: 1 passed"} {
		if !strings.Contains(frame, want) {
			t.Errorf("%q is missing from %q", want, frame)
		}
	}
	for line := range strings.Lines(frame[strings.Index(frame, " Up"):]) {
		if runewidth.StringWidth(line) >= 50 {
			t.Errorf("%q would wrap", line)
		}
	}
	c.Close()
	for len(out) > 0 {
		frame = <-out
	}
	if frame != "\r\x1b[K"+strings.Repeat("\x1b[A\x1b[K", 4) {
		t.Errorf("the last frame is %q", frame)
	}
}

func TestAStuckOrClosedStderrBlocksNothing(t *testing.T) {
	for _, closed := range []bool{false, true} {
		r, w := io.Pipe()
		if t.Cleanup(func() { r.Close() }); closed {
			r.Close()
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			show(w, console.Options{Verbose: true}, strings.Repeat(strings.Repeat("x", 999)+"\n", 10_000))
		}()
		select {
		case <-done:
		case <-time.After(2 * time.Minute):
			t.Fatalf("the console hangs; stderr closed: %v", closed)
		}
	}
}

func TestStreamsKeepTheirLinesWhole(t *testing.T) {
	var out bytes.Buffer
	c := console.New(&out, console.Options{Verbose: true})
	var wg sync.WaitGroup
	for _, word := range []string{"one", "two"} {
		wg.Go(func() {
			w := c.Stream()
			for range 1000 {
				fmt.Fprint(w, word)
				fmt.Fprintln(w, word)
			}
		})
	}
	wg.Wait()
	c.Close()
	if got := out.String(); strings.Count(got, "  | oneone\n") != 1000 || strings.Count(got, "  | twotwo\n") != 1000 {
		t.Errorf("got %.200q", got)
	}
}

func TestGitHubGetsTextAsText(t *testing.T) {
	_, result := failingRun("100%\n\n::warning::</pre>[x](y)")
	var annotations, summary bytes.Buffer
	if err := console.GitHubAnnotations(&annotations, result, "/src"); err != nil {
		t.Fatal(err)
	}
	const want = "::error title=Test::1 spec failed\n" +
		"::error file=e2e/job.go,line=7,title=[sig-apps] Job fails::100%25%0A%0A::warning::</pre>[x](y)%0Aowner: sig-apps\n"
	if diff := cmp.Diff(want, annotations.String()); diff != "" {
		t.Error(diff)
	}
	for range 7000 {
		result.Specs = append(result.Specs, result.Specs[1])
	}
	if err := console.GitHubSummary(&summary, result); err != nil || summary.Len() > 1<<20 {
		t.Fatalf("%d bytes, %v", summary.Len(), err)
	}
	for _, want := range []string{"## kubetest: FAILED\n", "<pre>100%&#10;&#10;::warning::&lt;/pre&gt;[x](y)</pre>",
		"<code>sig-apps</code>", "more failures", "Simulated: nodes are hollow"} {
		if !strings.Contains(summary.String(), want) {
			t.Errorf("%q is missing from %.1000s", want, &summary)
		}
	}
}

func summaryOf(all ...events.Event) string {
	var out bytes.Buffer
	var fold events.Fold
	c := console.New(&out, console.Options{})
	for _, e := range all {
		e.Time = time.Date(2030, 1, 2, 10, 0, 0, 0, time.UTC)
		fold.Add(e)
		c.Emit(e)
	}
	c.Summary(fold.Result(), "/out")
	c.Close()
	return out.String()
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s\nis missing from\n%s", part, got)
		}
	}
}

func TestAFailureShowsItsPlaceItsEvidenceAndWhatNeverStarted(t *testing.T) {
	bad := events.Test{ID: "1", Step: "e2e", Package: "example.com/a", Name: "TestScale", Status: events.Failed, Message: "timed out",
		Seed: 42}
	got := summaryOf(
		events.Event{Plan: &events.Plan{Specs: []events.Test{bad, {ID: "1", Step: "smoke", Package: "example.com/b", Name: "TestScale"}}}},
		events.Event{Simulation: &events.Simulation{Waiting: []events.Container{{Pod: "default/db", Name: "postgres",
			Message: "container postgres waits; use --simulate"}}}},
		events.Event{Spec: &bad},
		events.Event{Evidence: &events.Evidence{
			Test: new(bad.Key()), Files: []string{"shot.png"},
			Pods:     []events.UnreadyPod{{Pod: "default/web", Reason: "Unschedulable", Message: "no node fits"}},
			Warnings: []events.Warning{{Object: "Pod default/web", Reason: "FailedScheduling", Message: "no node fits", Count: 2}},
			Logs: []events.LogTail{
				{Pod: "system/quiet", Text: "INFO no error so far\n"},
				{Pod: "system/manager", Text: "E0102 early\n10:00\tERROR\tconfigmaps is forbidden\n" +
					"main.f\n\t/ERROR/panic.go:3\n10:01\tINFO\tagain\n"},
			},
		}},
	)
	wantText(t, got, `10:00:00 note  pod default/db: container postgres waits; use --simulate
10:00:00 FAIL  TestScale (e2e, example.com/a)  0.0s
  | timed out
  note: hollow nodes cannot run container postgres of pod default/db;`, `
  pod:    default/web was not ready: Unschedulable: no node fits
  event:  Warning FailedScheduling on Pod default/web: no node fits (2 times)
  error:  the last in the log of system/manager: 10:00 ERROR configmaps is forbidden
  file:   /out/shot.png
  seed:   42
`, "Containers that never started\n  - default/db: container postgres waits")
}

func TestTheGridTellsAVersionsFailureFromAFlake(t *testing.T) {
	var all []events.Event
	for variant, statuses := range [][]events.Status{{events.Passed, events.Passed, events.Failed},
		{events.Passed, events.Flaky, events.Passed}, {events.NotRun, events.NotRun, events.NotRun}} {
		name := fmt.Sprint("extract=v1.3", variant+2)
		for i, status := range statuses {
			test := events.Test{ID: fmt.Sprint(i), Variant: name, Name: []string{"steady", "shaky", "new field"}[i], Status: status}
			all = append(all, events.Event{Plan: &events.Plan{Specs: []events.Test{test}}}, events.Event{Spec: &test})
		}
		all = append(all, events.Event{Variant: &events.Variant{Name: name,
			Verdict: []string{"failed", "passed", "infrastructure"}[variant], Untested: []string{"", "", "Up failed"}[variant]}})
	}
	wantText(t, summaryOf(all...), `
Variants
   1  FAIL  extract=v1.32  1 failed, 2 passed
   2  ok    extract=v1.33  1 flaky, 2 passed
   3  FAIL  extract=v1.34  not tested: Up failed

  1     2     3
  FAIL  ok    .     new field  fails only on extract=v1.32
  ok    FLAKY .     shaky  flaky on extract=v1.33
  ok    ok    .     steady
`, "FAIL  new field [extract=v1.32]")
}

func TestCommandsToACISystemStayText(t *testing.T) {
	var out bytes.Buffer
	show(&out, console.Options{Verbose: true}, "##[group]a ##vso[task.complete] ##teamcity[buildStop]")
	if got := out.String(); strings.Count(got, "## [group]a ##vso [task.complete] ##teamcity [buildStop]") != 3 {
		t.Errorf("got %q", got)
	}
}

func TestAnnotationsNamePathsInTheRepository(t *testing.T) {
	workspace := t.TempDir()
	for _, name := range []string{"checkout/.git/HEAD", "checkout/operator/test/e2e/scale_test.go", "checkout/operator/internal/suite.go"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(workspace, name)), 0o755),
			os.WriteFile(filepath.Join(workspace, name), nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(workspace, "checkout/operator"))
	const found = "::error file=operator/test/e2e/scale_test.go,line=7,"
	for location, want := range map[string]string{
		workspace + "/checkout/operator/test/e2e/scale_test.go:7": found,
		"example.com/operator/test/e2e/scale_test.go:7":           found,
		"/another/machine/operator/test/e2e/scale_test.go:7":      found,
		"scale_test.go:7": found,
		"github.com/onsi/ginkgo/v2@v2.34.0/internal/suite.go:7": "::error title=",
	} {
		var out bytes.Buffer
		result := events.Result{Specs: []events.Test{{Name: "a", Package: "example.com/operator/test/e2e", Status: events.Failed,
			Location: location}}}
		if err := console.GitHubAnnotations(&out, result, workspace); err != nil || !strings.HasPrefix(out.String(), want) {
			t.Errorf("%s gave %s, %v", location, &out, err)
		}
	}
}

package tester

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	dsl "github.com/onsi/ginkgo/v2"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// fixture is the compiled shaped suite. Its name does not end in .test, which the Ginkgo CLI would want.
var fixture string

// plainFixture is the compiled package of plain tests, without its symbols.
var plainFixture string

func TestMain(m *testing.M) {
	if IsBuiltin(os.Args[0]) {
		os.Exit(RunBuiltin(os.Args, registerBuiltin))
	}
	if code, handled := proc.Dispatch(os.Args, Roles()...); handled {
		os.Exit(code)
	}
	os.Exit(withFixture(m))
}

func withFixture(m *testing.M) int {
	dir, err := os.MkdirTemp("", "fixture")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	fixture = filepath.Join(dir, "the suite's binary")
	plainFixture = filepath.Join(dir, "plain.test")
	for binary, pkg := range map[string]string{fixture: fakesuite.Package, plainFixture: fakesuite.Project + "/plain"} {
		output, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", binary, "../../../"+pkg).CombinedOutput()
		if err != nil {
			fmt.Printf("%v\n%s", err, output)
			return 1
		}
	}
	return m.Run()
}

func registerBuiltin() {
	for _, label := range []string{"Quick", "Brief", "Slow", "Disruptive", "Flaky"} {
		dsl.It("is ["+label+"]", dsl.Label(label), func() {
			config, _ := dsl.GinkgoConfiguration()
			dsl.GinkgoWriter.Println("processes:", config.ParallelTotal)
		})
	}
}

// runDir is a run directory that keeps its events in memory.
type runDir struct {
	path string

	mu     sync.Mutex
	fold   events.Fold
	heard  []events.Event
	output strings.Builder
}

func newRunDir(t testing.TB) *runDir {
	d := &runDir{path: t.TempDir()}
	d.Emit(events.Event{Run: &events.Run{Tests: true}})
	return d
}

func (d *runDir) Path() string { return d.path }

func (d *runDir) Emit(e events.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e.Time = time.Now()
	d.fold.Add(e)
	d.heard = append(d.heard, e)
}

func (d *runDir) Log(name string) (io.WriteCloser, string, error) {
	path := filepath.Join(d.path, "logs", name+".log")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, "", err
	}
	file, err := os.Create(path)
	return file, filepath.Join("logs", name+".log"), err
}

func (d *runDir) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.output.Write(p[:min(len(p), max(0, 1<<16-d.output.Len()))])
}

func (d *runDir) result() events.Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fold.Result()
}

// statuses returns "NAME: STATUS" for each planned spec.
func (d *runDir) statuses() (lines []string) {
	for _, spec := range d.result().Specs {
		lines = append(lines, spec.Name+": "+string(spec.Status))
	}
	return lines
}

func (d *runDir) expect(t testing.TB, want ...string) {
	t.Helper()
	if got := d.statuses(); !slices.Equal(got, want) {
		t.Fatalf("specs:\n  %s\nwant:\n  %s\noutput:\n%s", strings.Join(got, "\n  "), strings.Join(want, "\n  "), &d.output)
	}
}

func (d *runDir) spec(t testing.TB, name string) events.Test {
	t.Helper()
	specs := d.result().Specs
	at := slices.IndexFunc(specs, func(s events.Test) bool { return s.Name == name })
	if at < 0 {
		t.Fatalf("no spec %q among %q", name, d.statuses())
	}
	return specs[at]
}

func (d *runDir) read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(d.path, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// trial is a suite of some shape, with a run directory.
type trial struct {
	*runDir
	t      testing.TB
	file   fakesuite.File
	source Source
}

func newTrial(t testing.TB, shape fakesuite.Shape, args ...string) *trial {
	t.Helper()
	file := fakesuite.Write(t, shape)
	return &trial{runDir: newRunDir(t), t: t, file: file, source: Source{Binary: fixture, Args: args}}
}

// tryPlan plans the suite as the one step of a job.
func (tr *trial) tryPlan(selection Selection, shard Shard) (*Plan, error) {
	steps := []Step{{Name: "Test", Suite: tr.source, Env: append(os.Environ(), tr.file.Env())}}
	return NewPlan(tr.t.Context(), steps, PlanOptions{Selection: selection, Shard: shard, WorkDir: shortDir(tr.t)})
}

func trialOf(t testing.TB, source Source) *trial {
	return &trial{runDir: newRunDir(t), t: t, source: source}
}

func shortDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "kt")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (tr *trial) target(name string) Target {
	return Target{Name: name, Env: append(os.Environ(), tr.file.Env(), "KUBETEST_CLUSTER="+name, "ARTIFACTS="+tr.path)}
}

func (tr *trial) plan(selection Selection, shard Shard) *Plan {
	tr.t.Helper()
	plan, err := tr.tryPlan(selection, shard)
	if err != nil {
		tr.t.Fatal(err)
	}
	plan.Announce(tr)
	return plan
}

func (tr *trial) runPlan(ctx context.Context, plan *Plan, options RunOptions) error {
	if options.Targets == nil {
		options.Targets = []Target{tr.target("only")}
	}
	options.Dir, options.Output = tr, tr
	return plan.Run(ctx, "Test", options)
}

func (tr *trial) run(options RunOptions) error {
	tr.t.Helper()
	return tr.runPlan(tr.t.Context(), tr.plan(Selection{}, Shard{}), options)
}

// specs returns top-level specs, each on a line of its own, from pairs of a text and an action.
func specs(pairs ...fakesuite.Action) (nodes []fakesuite.Node) {
	for pair := range slices.Chunk(pairs, 2) {
		nodes = append(nodes, fakesuite.Node{Text: string(pair[0]), Do: pair[1], Line: len(nodes) + 1})
	}
	return nodes
}

// inOrder puts specs in a container without text, where one process runs them as they are given.
func inOrder(nodes []fakesuite.Node) []fakesuite.Node { return []fakesuite.Node{{Children: nodes}} }

func expectError(t testing.TB, err error, class events.Class, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s with %q", class, texts)
	}
	if got := events.ClassOf(err, ""); got != class {
		t.Errorf("class %q, want %q: %v", got, class, err)
	}
	expectText(t, err.Error(), texts...)
}

func expectText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is not in:\n%s", text, got[:min(len(got), 4000)])
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

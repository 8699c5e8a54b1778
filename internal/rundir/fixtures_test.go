package rundir_test

import (
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func read(t testing.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

// files returns the content of every regular file under dir.
func files(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all[name] = read(t, dir, name)
		}
		return err
	}))
	return all
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

// run is a run directory with the short cuts that the tests need.
type run struct {
	*rundir.Dir
	t testing.TB
}

func claim(t testing.TB, dir string, options rundir.Options) run {
	t.Helper()
	d, err := rundir.Claim(t.Context(), dir, options)
	must(t, err)
	t.Cleanup(func() { d.Close() })
	return run{d, t}
}

// start begins a run that knows the secret, and tests unless its ID is "down".
func start(t testing.TB, dir, id string) run {
	t.Helper()
	r := claim(t, dir, rundir.Options{Redactor: rundir.NewRedactor([]string{"TOKEN=" + secret}, nil)})
	r.Emit(events.Event{Run: &events.Run{Schema: events.Schema, ID: id, Tests: id != "down",
		Args: []string{"kubetest", "--token=" + secret}, Rerun: []string{"kubetest", "--test"}}})
	return r
}

func (r run) log(name, content string) string {
	w, relative, err := r.Log(name)
	must(r.t, err)
	_, err = io.WriteString(w, content)
	must(r.t, err)
	must(r.t, w.Close())
	return relative
}

func (r run) step(name string, status events.Status) run {
	r.Emit(events.Event{Step: &events.Step{Name: name, Status: events.Running}})
	if status != events.Running {
		r.Emit(events.Event{Step: &events.Step{Name: name, Status: status}})
	}
	return r
}

// specs plans the specs, and reports those that have a status.
func (r run) specs(shard *events.Shard, specs ...events.Test) run {
	plan := &events.Plan{Suite: "suite", Shard: shard}
	for _, spec := range specs {
		plan.Specs = append(plan.Specs, events.Test{ID: spec.ID, Name: spec.Name, Labels: spec.Labels, Owner: spec.Owner})
	}
	r.Emit(events.Event{Plan: plan})
	for _, spec := range specs {
		if spec.Status != "" {
			r.Emit(events.Event{Spec: &spec})
		}
	}
	return r
}

func (r run) finish() string {
	r.t.Helper()
	r.Emit(events.Event{End: &events.End{}})
	must(r.t, r.WriteReports())
	must(r.t, r.Close())
	return r.Path()
}

func spec(name string, status events.Status) events.Test {
	return events.Test{ID: name, Name: name, Status: status}
}

func link(t testing.TB, target, name string) {
	t.Helper()
	must(t, os.Symlink(target, name))
}

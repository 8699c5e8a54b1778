package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cli"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/signals/proc"
)

func TestMain(m *testing.M) {
	if code, ok := proc.Dispatch(os.Args, lifecycle.Roles(cli.App{Env: os.Environ()}.Environment)...); ok {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

// fake is a deployer without an API server. It notes its calls, and fails those that the variable FAIL names.
type fake struct{ host deployers.Host }

func (f fake) call(verb string) error {
	calls, err := os.OpenFile(f.host.Getenv("CALLS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer calls.Close()
	if _, err := fmt.Fprintln(calls, verb); err != nil || !slices.Contains(strings.Split(f.host.Getenv("FAIL"), ","), verb) {
		return err
	}
	return errors.New("broken " + verb)
}

func (f fake) Up(context.Context, deployers.Ref, deployers.Spec) (deployers.Cluster, error) {
	return deployers.Cluster{NoAPI: true}, f.call("up")
}
func (f fake) Down(context.Context, deployers.Ref) error                { return f.call("down") }
func (f fake) CollectLogs(context.Context, deployers.Ref, string) error { return f.call("logs") }
func (f fake) Upgrade(context.Context, deployers.Ref, deployers.Upgrade) error {
	return f.call("upgrade")
}

// addon is one that does nothing.
type addon struct{}

func (addon) Install(context.Context, deployers.Ref, deployers.Spec, deployers.Cluster) (deployers.Cluster, error) {
	return deployers.Cluster{}, nil
}
func (addon) Remove(context.Context, deployers.Ref) error { return nil }

// rig runs commands in this process, in a project of its own. Steps have the programs "note WORD" and "act SCRIPT".
type rig struct {
	t *testing.T
	// outside is a directory beside the project, which steps know as $OUT.
	outside string
	env     []string
}

func newRig(t *testing.T, file string) rig {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	r := rig{t: t, outside: root + "/out"}
	r.write(root+"/project/kubetest.yaml", r.expand(file))
	r.write(root+"/bin/note", "#!/bin/sh\necho \"$*\" >>\"$CALLS\"")
	r.write(root+"/bin/act", "#!/bin/sh\neval \"$*\"")
	r.write(r.outside+"/calls", "")
	t.Chdir(root + "/project")
	t.Setenv("PATH", root+"/bin:"+os.Getenv("PATH"))
	// A version that is chosen brings its kubectl, which is asked for here alone.
	releases := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(releases.Close)
	r.env = []string{
		"KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL=" + releases.URL,
		"PATH=" + os.Getenv("PATH"), "HOME=" + root, "OUT=" + r.outside, "CALLS=" + r.outside + "/calls",
		"KUBETEST_HOME=" + root + "/home", "KUBETEST_CACHE=" + root + "/cache",
	}
	t.Cleanup(func() { r.run("--config=none --down --all") })
	return r
}

// expand fills in the literal path of the directory outside.
func (r rig) expand(text string) string { return strings.ReplaceAll(text, "OUTSIDE", r.outside) }

func (r rig) write(path, content string) {
	r.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		r.t.Fatal(err)
	}
}

// run runs a command line, whose first words may be variables.
func (r rig) run(line string) (code int, output string) {
	var console lockedBuffer
	app := cli.App{Env: slices.Clone(r.env), Stdout: &console, Stderr: &console, Plugins: cluster.Plugins{Prefix: "no-such-plugin-"}}
	options := []deployers.Option{{Key: "size", Default: "small"}, {Key: "config", Path: true}}
	for _, name := range []string{"fake", "other", "per-run"} {
		app.Deployers = append(app.Deployers, deployers.Definition{
			Name: name, Options: options, PerRun: name == "per-run",
			New: func(host deployers.Host) deployers.Deployer { return fake{host} },
		})
	}
	for _, name := range []string{"a", "b"} {
		app.Addons = append(app.Addons, deployers.Addon{
			Name: name, Deployments: []string{"fake"}, New: func(deployers.Host) deployers.Installer { return addon{} },
		})
	}
	words := strings.Fields(line)
	for ; strings.Contains(words[0], "=") && words[0][0] != '-'; words = words[1:] {
		app.Env = append(app.Env, words[0])
	}
	code = app.Run(context.Background(), append([]string{"kubetest"}, words...))
	return code, console.text.String()
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// calls returns those since it was last asked.
func (r rig) calls() []string {
	data, _ := os.ReadFile(r.outside + "/calls")
	r.write(r.outside+"/calls", "")
	return strings.Fields(string(data))
}

// move is one command, and what it must do.
type move struct {
	// edit is a script that runs in the project first.
	edit, run string
	// calls are those of the deployer and the steps, less the collection of logs.
	calls string
	exit  int
	says  string
}

type scenario struct {
	file  string
	moves []move
}

func play(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) { newRig(t, s.file).play(s.moves...) })
	}
}

func (r rig) play(moves ...move) {
	r.t.Helper()
	for i, m := range moves {
		if m.edit != "" {
			edit := exec.Command("sh", "-ec", `change() { sed "$1" kubetest.yaml >"$OUT/new"; cat "$OUT/new" >kubetest.yaml; }; `+m.edit)
			edit.Env = r.env
			if output, err := edit.CombinedOutput(); err != nil {
				r.t.Fatalf("%s: %v\n%s", m.edit, err, output)
			}
		}
		code, output := r.run(m.run)
		calls := strings.Join(slices.DeleteFunc(r.calls(), func(call string) bool { return call == "logs" }), " ")
		if code != m.exit || calls != m.calls || !strings.Contains(strings.Join(strings.Fields(output), " "), r.expand(m.says)) {
			r.t.Fatalf("move %d, %+v\ngave exit %d and the calls %q:\n%s", i+1, m, code, calls, output)
		}
	}
}

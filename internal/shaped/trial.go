package shaped

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/kubetest/kubetest/internal/rig"
)

// plugin is a deployer whose clusters cost nothing. It notes its calls in the file $CALLS.
const plugin = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}' ;;
*) echo "$1 $KUBETEST_CLUSTER" >>"$CALLS" ;;
esac
`

// Binaries are kubetest and the suite, which are slow to bring up to date and so are built once for many trials.
type Binaries struct{ Kubetest, Suite string }

// Build brings both up to date.
func Build(t testing.TB) Binaries {
	t.Helper()
	return Binaries{rig.Binary(t), buildSuite(t)}
}

// Trial is a user's machine with the suite, in some shape, and the deployer "stub".
type Trial struct {
	*rig.Sandbox
	file  File
	suite string
}

// Trial returns a trial of a suite of this shape.
func (b Binaries) Trial(t testing.TB, shape Shape) Trial {
	t.Helper()
	tr := Trial{Sandbox: rig.NewFor(t, b.Kubetest), file: Write(t, shape), suite: b.Suite}
	tr.Write(filepath.Join(tr.Bin, "kubetest-deployer-stub"), plugin)
	tr.Env = append(tr.Env, tr.file.Env(), "CALLS="+tr.Path("calls"))
	return tr
}

// Trace returns what the specs have done so far.
func (tr Trial) Trace() []Step { return tr.file.Trace() }

// Begun returns the texts of the specs that have begun.
func (tr Trial) Begun() []string { return tr.file.Begun() }

// Suite returns the flag that chooses the suite.
func (tr Trial) Suite() string { return "--suite=" + tr.suite }

// Args returns the command line of a whole run, followed by more.
func (tr Trial) Args(more ...string) []string {
	return append([]string{"--deployment=stub", "--up", "--test", "--down", tr.Suite()}, more...)
}

func buildSuite(t testing.TB) string {
	t.Helper()
	out := filepath.Join(rig.Root(t), "bin", "shaped.test")
	lock := flock.New(out + ".lock")
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	cmd := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", out, "./"+Package)
	cmd.Dir = rig.Root(t)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("compile the shaped suite: %v\n%s", err, output)
	}
	return out
}

package fakesuite

import (
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// plugin is a deployer whose clusters cost nothing. It notes its calls in the file $CALLS.
const plugin = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}' ;;
*) echo "$1 $KUBETEST_CLUSTER" >>"$CALLS" ;;
esac
`

// Binaries are kubetest and the suite.
type Binaries struct{ Kubetest, Suite string }

// Build brings both up to date, once in a test process.
func Build(t testing.TB) Binaries {
	t.Helper()
	return Binaries{clitest.Binary(t), clitest.BuildSuite(t, "./"+Package, "shaped.test")}
}

// Trial is a user's machine with the suite, in some shape, and the deployer "stub".
type Trial struct {
	*clitest.Sandbox
	file  File
	suite string
}

// Trial returns a trial of a suite of this shape.
func (b Binaries) Trial(t testing.TB, shape Shape) Trial {
	t.Helper()
	tr := Trial{Sandbox: clitest.NewFor(t, b.Kubetest), file: Write(t, shape), suite: b.Suite}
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

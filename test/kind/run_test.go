//go:build testbed

package kind_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const configHeader = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

// user is a sandbox whose runs must leave nothing behind.
type user struct {
	*clitest.Sandbox
	t     *testing.T
	clean func(*testing.T)
}

func newUser(t *testing.T) user { return user{clitest.New(t), t, leavesNothing(t)} }

// assertNothingLeft first lets the guardian, if there is one, and the engine's helpers end.
func (u user) assertNothingLeft() {
	u.t.Helper()
	clitest.Eventually(u.t, "the last process to end", func() bool { return len(u.Processes()) == 0 })
	u.AssertClean()
	u.clean(u.t)
}

// dumped returns a file that was collected from a node.
func (u user) dumped(node, file string) (content string) {
	_ = filepath.WalkDir(u.Path("_artifacts"), func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, "/"+node+"/"+file) {
			content = u.Read(path)
		}
		return err
	})
	return content
}

func TestSignalsDuringCreate(t *testing.T) {
	for moment, reached := range map[string]func(*testing.T) bool{
		"while the engine creates": func(t *testing.T) bool { return engine(t, "volume", "ls", "--quiet") != "" },
		"while kubeadm runs": func(t *testing.T) bool {
			return succeeds(clitest.Engine(), "exec", "c-control-plane", "pidof", "kubeadm")
		},
	} {
		for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
			t.Run(signal.String()+" "+moment, func(t *testing.T) {
				u := newUser(t)
				run := u.Start("--deployment=kind", "--cluster=c", "--up", "--down", "--test-cmd=true")
				run.Await(moment, func() bool { return reached(t) })
				run.SignalGroup(signal)
				run.Wait().Expect(code)
				u.assertNothingLeft()
			})
		}
	}
}

func TestAFailedCreateIsDumpedAndThenRemoved(t *testing.T) {
	u := newUser(t)
	u.Write("kind.yaml", configHeader+`kubeadmConfigPatches: ["{kind: ClusterConfiguration, networking: {dnsDomain: not_a_domain}}"]`)
	outcome := u.Run("--deployment=kind", "--cluster=c", "--option=config=kind.yaml", "--up", "--down", "--test-cmd=true")
	outcome.Expect(3, "not_a_domain")
	if strings.Contains(outcome.Stderr, "runtime.goexit") {
		t.Errorf("a stack trace hides the cause:\n%s", outcome.Stderr)
	}
	if !strings.Contains(u.dumped("c-control-plane", "serial.log"), "INFO: ") {
		t.Error("the dump lacks the boot messages of the half-built node")
	}
	u.assertNothingLeft()
}

func TestSomebodyElsesClusterSurvives(t *testing.T) {
	// As the kind command leaves a stopped cluster.
	volume := engine(t, "volume", "create", "--label=c-control-plane=true")
	engine(t, "create", "--name=c-control-plane", "--label=io.x-k8s.kind.cluster=c", "--label=io.x-k8s.kind.role=control-plane",
		"--volume="+volume+":/var", "docker.io/kindest/node:"+clitest.DefaultVersion)
	t.Cleanup(func() {
		engine(t, "rm", "c-control-plane")
		engine(t, "volume", "rm", volume)
	})

	u := newUser(t)
	u.Run("--deployment=kind", "--cluster=c", "--up", "--test", "--down").Expect(2, "this run did not create it")
	u.Run("--deployment=kind", "--cluster=c", "--down")
	u.assertNothingLeft()
}

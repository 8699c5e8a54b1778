//go:build bench && testbed

// Package kind_test measures how soon a test can start on kind. Start it with hack/testbed/run.
package kind_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// The peers lose a race with kube-proxy in some rounds and not in others, so their median needs several.
const rounds = 3

// firstTest stands for the tests: it leaves a file whose time says when they began.
const firstTest = "#!/bin/sh\ntouch began\n"

// byHand waits for what our Up does: Ready nodes, the default service account and one DNS pod.
const byHand = `#!/bin/sh -e
trap '"$KIND" delete cluster --name peer' EXIT
"$KIND" create cluster --name peer --image "$IMAGE" --config kind.yaml
"$KUBECTL" wait --timeout=10m --for=create serviceaccount/default
"$KUBECTL" wait --timeout=10m --for=condition=Ready nodes --all
"$KUBECTL" wait --timeout=10m --for=jsonpath='{.status.readyReplicas}' --namespace=kube-system deployment/coredns
./first-test.sh
`

// secondsToFirstTest calls run, which must start first-test.sh in the sandbox.
func secondsToFirstTest(t *testing.T, s *clitest.Sandbox, run func()) float64 {
	s.Write("first-test.sh", firstTest)
	began := time.Now()
	run()
	mark, err := os.Stat(s.Path("began"))
	if err != nil {
		t.Fatal(err)
	}
	return mark.ModTime().Sub(began).Seconds()
}

func withKubetest(t *testing.T, s *clitest.Sandbox, flags ...string) float64 {
	return secondsToFirstTest(t, s, func() {
		s.Run(append(flags, "--deployment=kind", "--up", "--down", "--test-cmd=./first-test.sh")...).Expect(0)
	})
}

func fromASpare(t *testing.T) float64 {
	s := clitest.New(t)
	defer s.Run("--down", "--all")
	withKubetest(t, s, "--spare")
	benchtest.AwaitSpare(t, s)
	return withKubetest(t, s, "--spare")
}

func withTheKindCommand(t *testing.T) float64 {
	s := clitest.New(t)
	s.Write("kind.yaml", "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"+
		"nodes: [{role: control-plane}, {role: worker}, {role: worker}]\n")
	cmd := exec.Command(s.Write("by-hand.sh", byHand))
	cmd.Dir, cmd.Env = s.Dir, append(slices.Clone(s.Env),
		"KIND="+clitest.Build(t, "sigs.k8s.io/kind", "kind"), "KUBECTL="+clitest.KubeBinaries(t, "kubectl")["kubectl"],
		"IMAGE=kindest/node:"+clitest.DefaultVersion, "KUBECONFIG="+s.Path("kubeconfig"), "KUBECACHEDIR="+s.Path("cache"))
	return secondsToFirstTest(t, s, func() {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}

func TestCommandToFirstTest(t *testing.T) {
	var ours, spare, released, kind []float64
	for range benchtest.Rounds(rounds) {
		ours = append(ours, withKubetest(t, clitest.New(t)))
		spare = append(spare, fromASpare(t))
		released = append(released, withKubetest(t, clitest.NewFor(t, benchtest.Baseline(t))))
		kind = append(kind, withTheKindCommand(t))
	}
	t.Logf("seconds: kubetest %.1f, from a spare %.1f, %s %.1f, kind %.1f", ours, spare, benchtest.BaselineCommit, released, kind)
	const work = "kind, three nodes, seconds to the first test"
	benchtest.Check(t, benchtest.Row{Work: work, Peer: benchtest.BaselineCommit, AtMost: 0.55, Ours: ours, Theirs: released})
	benchtest.Check(t, benchtest.Row{Work: work, Peer: "kind create with the same waits", AtMost: 0.55, Ours: ours, Theirs: kind})
	benchtest.Check(t, benchtest.Row{
		Work: work + ", from a spare", Peer: benchtest.BaselineCommit, AtMost: 0.05, Ours: spare, Theirs: released,
	})
}

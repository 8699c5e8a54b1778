//go:build bench && testbed

// Package kind_test measures kubetest beside the kind command. Start it with hack/testbed/run.
package kind_test

import (
	"flag"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/clitest"
)

var rounds = flag.Int("rounds", 5, "how many times each tool is measured")

// byHand waits for what our Up does: Ready nodes, the default service account and one DNS pod.
const byHand = `#!/bin/sh -e
trap '"$KIND" delete cluster --name peer' EXIT
"$KIND" create cluster --name peer --image "$IMAGE" --config kind.yaml
"$KUBECTL" wait --timeout=10m --for=create serviceaccount/default
"$KUBECTL" wait --timeout=10m --for=condition=Ready nodes --all
"$KUBECTL" wait --timeout=10m --for=jsonpath='{.status.readyReplicas}' --namespace=kube-system deployment/coredns
`

func TestUpAndDownBesideTheKindCommand(t *testing.T) {
	s := clitest.New(t)
	s.Write("kind.yaml", "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes: [{role: control-plane}, {role: worker}, {role: worker}]\n")
	script := s.Write("by-hand.sh", byHand)
	env := append(slices.Clone(s.Env),
		"KIND="+clitest.Build(t, "sigs.k8s.io/kind", "kind"), "KUBECTL="+clitest.KubeBinaries(t, "kubectl")["kubectl"],
		"IMAGE=kindest/node:"+clitest.DefaultVersion, "KUBECONFIG="+s.Path("kubeconfig"), "KUBECACHEDIR="+s.Path("cache"))

	tools := [2]func(){
		func() {
			s.Run("--deployment=kind", "--option=config=kind.yaml", "--addons=none", "--up", "--down").Expect(0)
		},
		func() {
			cmd := exec.Command(script)
			cmd.Dir, cmd.Env = s.Dir, env
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		},
	}
	var seconds [2][]float64
	for round := range *rounds {
		for turn := range tools {
			tool := (round + turn) % len(tools) // each goes first in turn
			began := time.Now()
			tools[tool]()
			seconds[tool] = append(seconds[tool], time.Since(began).Seconds())
		}
	}
	ours, theirs := median(seconds[0]), median(seconds[1])
	t.Logf("kubetest --up --down, with its log dump: median %.1f s of %.1f", ours, seconds[0])
	t.Logf("kind create, the same waits, delete:     median %.1f s of %.1f", theirs, seconds[1])
	t.Logf("ratio %.2f", ours/theirs)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

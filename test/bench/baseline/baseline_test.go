//go:build bench

// Package baseline measures kubetest against an earlier release of itself. See docs/performance.md.
package baseline

import (
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func seconds(s *clitest.Sandbox, args ...string) float64 {
	began := time.Now()
	s.Run(args...).Expect(0)
	return time.Since(began).Seconds()
}

// warm fills the cache that a binary shares between its runs, and returns the binary.
func warm(t *testing.T, binary string) string {
	clitest.NewFor(t, binary).Run("--up", "--down", "--test-cmd=true").Expect(0)
	return binary
}

func TestOnePodFromASpare(t *testing.T) {
	const script = "#!/bin/sh -e\ntest -s \"$KUBECONFIG\"\nkubectl run one --image=pause\nkubectl wait --for=condition=Ready pod/one\n"
	args := []string{"--up", "--down", "--test-cmd=./one-pod.sh"}
	ours, theirs := warm(t, clitest.Binary(t)), warm(t, benchtest.Baseline(t))
	row := benchtest.Row{Work: "seconds for a run that starts one pod, from a spare", Peer: benchtest.BaselineCommit, AtMost: 0.25}
	benchtest.Compare(t, row, 7, func(t *testing.T) float64 {
		s := clitest.NewFor(t, ours)
		s.Write("one-pod.sh", script)
		s.Run(append(args, "--spare")...).Expect(0)
		benchtest.AwaitSpare(t, s)
		defer s.Run("--down", "--all")
		return seconds(s, append(args, "--spare")...)
	}, func(t *testing.T) float64 {
		s := clitest.NewFor(t, theirs)
		s.Write("one-pod.sh", script)
		return seconds(s, args...)
	})
}

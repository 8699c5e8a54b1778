package tester

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// clustersOf returns where the spec has begun.
func (tr *trial) clustersOf(text string) (clusters []string) {
	for _, step := range tr.file.Trace() {
		if step.Text == text && !step.Ended {
			clusters = append(clusters, step.Cluster)
		}
	}
	return clusters
}

// mortals returns clusters, and the channels that announce their deaths.
func (tr *trial) mortals(n int) (targets []Target, deaths map[string]chan error) {
	deaths = map[string]chan error{}
	for i := range n {
		target := tr.target(fmt.Sprint("c", i))
		deaths[target.Name] = make(chan error, 1)
		target.Dead = deaths[target.Name]
		targets = append(targets, target)
	}
	return targets, deaths
}

// killUnder kills the cluster under a spec, each of the first few times that it begins.
func (tr *trial) killUnder(text string, times, clusters int) error {
	targets, deaths := tr.mortals(clusters)
	plan, done := tr.plan(Selection{}, Shard{}), make(chan error)
	go func() { done <- tr.runPlan(tr.t.Context(), plan, RunOptions{Targets: targets}) }()
	for n := range times {
		clitest.Eventually(tr.t, text, func() bool { return len(tr.clustersOf(text)) > n })
		deaths[tr.clustersOf(text)[n]] <- errors.New("etcd fell over")
	}
	return <-done
}

func TestADeadClustersOrderedContainerMovesWhole(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: append(specs("x", "", "y", ""),
		fakesuite.Node{Text: "steps", Ordered: true, Children: specs("a", "", "b", fakesuite.HangOnce, "c", "")})})
	must(t, tr.killUnder("b", 1, 2))
	tr.expect(t, "steps a: passed", "steps b: passed", "steps c: passed", "x: passed", "y: passed")
	if on := tr.clustersOf("a"); len(on) != 2 || on[0] == on[1] || tr.spec(t, "steps b").Cluster != on[1] {
		t.Errorf("the container's first spec ran on %q", on)
	}
	expectText(t, strings.Join(tr.result().Notices, "\n"), "died: etcd fell over", "3 unfinished tests moved")
}

func TestASpecThatKillsClustersIsNotGivenThemAll(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: specs("killer", fakesuite.Hang, "x", "")})
	expectError(t, tr.killUnder("killer", 2, 3), events.TestFailure)
	tr.expect(t, "killer: failed", "x: passed")
}

func TestTheDeathOfTheOnlyClusterIsNoTestFailure(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: inOrder(specs("a", "", "b", fakesuite.Hang, "c", ""))})
	expectError(t, tr.killUnder("b", 1, 1), events.Infrastructure, "cluster c0 died: etcd fell over")
	tr.expect(t, "a: passed", "b: failed", "c: not-run")
}

func TestAPassOnAClusterThatDiedDoesNotCount(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: specs("a", "")})
	targets, _ := tr.mortals(2)
	for i := range targets {
		targets[i].Probe = func(context.Context) error { return errors.New("connection refused") }
	}
	expectError(t, tr.run(RunOptions{Targets: targets}), events.Infrastructure, "cluster c0 died", "cluster c1 died")
	tr.expect(t, "a: not-run")

	tr = newTrial(t, fakesuite.Shape{Specs: specs("a", "")})
	expectError(t, tr.run(RunOptions{Targets: []Target{{Name: "only", Env: tr.target("only").Env, Probe: targets[0].Probe}}}),
		events.Infrastructure, "cluster only died")
}

func TestOnlyAFailureOnADeadClusterIsRunAgain(t *testing.T) {
	t.Parallel()
	for _, dies := range []bool{false, true} {
		tr := newTrial(t, fakesuite.Shape{Specs: specs("a", fakesuite.FailOnce)})
		targets, _ := tr.mortals(2)
		for i, target := range targets {
			targets[i].Probe = func(context.Context) error {
				if dies && slices.Index(tr.clustersOf("a"), target.Name) == 0 {
					return errors.New("connection refused")
				}
				return nil
			}
		}
		if err := tr.run(RunOptions{Targets: targets}); dies {
			must(t, err)
			tr.expect(t, "a: passed")
		} else {
			expectError(t, err, events.TestFailure)
			tr.expect(t, "a: failed")
		}
	}
}

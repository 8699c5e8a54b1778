// Package selection tests, through the real binary, which specs run and what is said of them.
package selection

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func newTrial(t *testing.T, specs ...fakesuite.Node) fakesuite.Trial {
	t.Helper()
	t.Parallel()
	return fakesuite.Build(t).Trial(t, fakesuite.Shape{Specs: specs})
}

func named(texts ...string) (specs []fakesuite.Node) {
	for i, text := range texts {
		specs = append(specs, fakesuite.Node{Text: text, Line: i + 1})
	}
	return specs
}

func numbered(n int, format string) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}

func expectSame(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %d: %.200q\nwant %d: %.200q", len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func statuses(tr fakesuite.Trial, dir string) (lines []string) {
	for _, spec := range tr.Result(dir).Specs {
		lines = append(lines, spec.Name+": "+string(spec.Status))
	}
	return lines
}

func expectNoCluster(t *testing.T, tr fakesuite.Trial) {
	t.Helper()
	if calls := tr.Read("calls"); calls != "" {
		t.Errorf("a cluster was paid for:\n%s", calls)
	}
	tr.AssertClean()
}

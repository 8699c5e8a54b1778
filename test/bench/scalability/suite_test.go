//go:build bench

// Package scalability holds kubemark to the objectives of the Performance suite. It needs a quiet machine.
package scalability

import (
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestTheObjectivesOn100Nodes(t *testing.T) {
	box := clitest.New(t)
	box.Run("--up", "--test", "--down", "--deployment=kubemark", "--kubemark-nodes=100", "--label-filter=Feature:Performance").Expect(0)
	result := box.Result("_artifacts")
	if result.Count(events.Passed) != 2 {
		t.Errorf("specs: %+v", result.Specs)
	}
	for _, spec := range result.Specs {
		t.Logf("%s: %.0f s", spec.Name, spec.Seconds)
		for _, m := range spec.Measurements {
			t.Logf("  %s: %v %s", m.Name, m.Value, m.Unit)
		}
	}
}

package job

import (
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Work is the part of a run that a signal, the timeout or a failure ends early.
type Work struct {
	// Build makes Kubernetes from its source.
	Build []runner.Stage
	// Fetch gets Kubernetes, while Select lists the tests.
	Fetch, Select runner.Stage
	// Prepare checks that the clusters can be made, and Create makes or reaches them.
	Prepare, Create []runner.Stage
	SetUp, Test     []runner.Stage
}

// Stages returns the work in order.
func (w Work) Stages() []runner.Stage {
	return slices.Concat(w.Build, []runner.Stage{slices.Concat(w.Fetch, w.Select)}, w.Prepare, w.Create, w.SetUp, w.Test)
}

// Teardown is the part of a run that follows whatever became of the Work.
type Teardown struct {
	// Dump comes first, since a cleanup removes evidence.
	Dump, CleanUp, Down, Last []runner.Stage
}

// Stages returns the teardown in order.
func (t Teardown) Stages() []runner.Stage { return slices.Concat(t.Dump, t.CleanUp, t.Down, t.Last) }

// Extension changes a run's plan. It does no I/O.
type Extension interface {
	ExtendWork(*Run, *Work)
	ExtendTeardown(*Run, *Teardown)
}

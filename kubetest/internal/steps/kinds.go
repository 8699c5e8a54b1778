// Package steps holds the steps of a run, one kind to a file, and the Planner that puts them in order.
// Only the Planner sees the whole job; it gives each step the parts that the step needs.
package steps

import (
	"context"
	"reflect"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Change is an Action that changes a cluster, and is no test.
type Change interface {
	job.Action
	// On returns the step for one cluster. It does no I/O.
	On(site *Site, s job.Step) runner.Runnable
}

// testAction is an Action whose tests join the run's one plan, and so are selected, divided and repeated.
type testAction interface {
	job.Action
	// list says what to test. The step's name and environment are filled in for it.
	list(s job.Step) (tester.Step, error)
	choices() testChoices
	// equip gets what the tests need beside a cluster. envtest says that they can start a control plane of their own.
	equip(ctx context.Context, t runner.Task, site *Site, s job.Step, envtest bool) (tools, error)
	describe(settings job.Tests, s job.Step, sites []*Site) runner.Description
}

// Script is an Action of a front end. It runs on one cluster at a time, and may be a test that is never listed.
type Script interface {
	job.Action
	Runnable(site *Site, tests *Tests) runner.Runnable
}

// Kind is a step that users write. Its Action's fields are the step's keys in kubetest.yaml.
type Kind struct {
	// Key is the one that tells the kind.
	Key string
	New func() job.Action
}

// Kinds lists the steps that kubetest.yaml may hold.
func Kinds() []Kind {
	return []Kind{
		{"apply", func() job.Action { return new(Apply) }},
		{"helm", func() job.Action { return new(Helm) }},
		{"helm-test", func() job.Action { return new(HelmTest) }},
		{"run", func() job.Action { return new(RunCommand) }},
		{"suite", func() job.Action { return new(Suite) }},
		{"test", func() job.Action { return new(Test) }},
		{"upgrade", func() job.Action { return new(Upgrade) }},
	}
}

// IsKind reports whether kubetest.yaml can hold an action.
func IsKind(action job.Action) bool {
	return slices.ContainsFunc(Kinds(), func(kind Kind) bool { return reflect.TypeOf(kind.New()) == reflect.TypeOf(action) })
}

// Package steps holds the steps of a run, one kind to a file, and the plan that puts them in order.
package steps

import (
	"reflect"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/job"
)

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
		{"run", func() job.Action { return new(Run) }},
		{"suite", func() job.Action { return new(Suite) }},
		{"test", func() job.Action { return new(Test) }},
		{"upgrade", func() job.Action { return new(Upgrade) }},
	}
}

// IsKind reports whether kubetest.yaml can hold an action.
func IsKind(action job.Action) bool {
	return slices.ContainsFunc(Kinds(), func(kind Kind) bool { return reflect.TypeOf(kind.New()) == reflect.TypeOf(action) })
}

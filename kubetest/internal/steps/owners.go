package steps

import (
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// ownedTests gives each test its owner on its way to the recorder.
type ownedTests struct {
	runner.Recorder
	table *owners.Table // may be nil
}

func (ts *Tests) owned(t runner.Task) ownedTests { return ownedTests{t.Recorder, ts.settings.Owners} }

func (o ownedTests) Emit(event events.Event) {
	if event.Plan != nil {
		plan := *event.Plan
		plan.Specs = withOwners(o.table, plan.Specs...)
		event.Plan = &plan
	}
	if event.Spec != nil {
		event.Spec = &withOwners(o.table, *event.Spec)[0]
	}
	o.Recorder.Emit(event)
}

// withOwners returns the tests, each with its owner. table may be nil.
func withOwners(table *owners.Table, specs ...events.Test) []events.Test {
	specs = slices.Clone(specs)
	for i, spec := range specs {
		if spec.Owner == "" && table != nil {
			specs[i].Owner = table.Owner(spec.Name)
		}
	}
	return specs
}

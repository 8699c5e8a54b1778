package run

import (
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/artifacts/owners"
)

// owned gives each spec its owner on its way into the book.
type owned struct {
	book
	table *owners.Table // may be nil
}

func (o owned) Emit(event events.Event) {
	if event.Plan != nil {
		plan := *event.Plan
		plan.Specs = withOwners(o.table, plan.Specs...)
		event.Plan = &plan
	}
	if event.Spec != nil {
		event.Spec = &withOwners(o.table, *event.Spec)[0]
	}
	o.book.Emit(event)
}

func withOwners(table *owners.Table, specs ...events.Test) []events.Test {
	specs = slices.Clone(specs)
	for i, spec := range specs {
		if spec.Owner == "" && table != nil {
			specs[i].Owner = table.Owner(spec.Name)
		}
	}
	return specs
}

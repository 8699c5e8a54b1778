package tester

import "slices"

// Withhold keeps the tests of a step, and of those after it, from being announced: a later plan may take their place.
// With "", nothing is withheld.
func (p *Plan) Withhold(from string) {
	withheld := false
	for _, s := range p.steps {
		withheld = withheld || s.Name == from
		s.withheld = withheld
	}
}

// Succeed has the plan take over from an earlier one of the same steps, of which some may have run or been announced.
func (p *Plan) Succeed(earlier *Plan) {
	for i, s := range p.steps {
		old := earlier.steps[i]
		s.begun = old.begun
		for _, prog := range s.programs {
			prog.announced = slices.ContainsFunc(old.programs, func(prog *program) bool { return prog.announced })
		}
	}
	p.notices, p.reports = earlier.notices, earlier.reports
	p.batches.Store(earlier.batches.Load())
	p.rootTaken.Store(earlier.rootTaken.Load())
	for cluster, tenant := range earlier.tenants.Range {
		p.tenants.Store(cluster, tenant)
	}
}

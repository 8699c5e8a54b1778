package tester

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// asked is what became of the names and the failed tests that the selection gives.
type asked struct {
	found   map[int]bool // by index into Selection.Failed
	leftOut int          // of the tests found, those that a filter excludes
}

// choose makes units of what the selection wants of newly listed programs, and keeps
// the shard's. Once every program is listed, it holds the selection against them all.
func (p *Plan) choose(listed catalog) error {
	selection := p.options.Selection
	all := catalog(slices.DeleteFunc(p.programs(), func(prog *program) bool { return prog.unlisted != nil }))
	if filtered := all.filtered(); len(filtered) > 0 && (p.complete() || len(selection.Check()) > 0) {
		if err := filtered.review(selection); err != nil {
			return err
		}
	}
	if selection.byName() {
		if err := p.narrow(listed, all); err != nil {
			return err
		}
	}
	estimate := p.options.Timings.estimator(p.options.Variant)
	for _, prog := range listed {
		prog.whole = !selection.byName() && p.options.Shard.Count <= 1
		for i, test := range prog.listing.Tests {
			hasLabel := func(label string) bool { return slices.Contains(test.Labels, label) }
			if test.Selected && slices.ContainsFunc(prog.step.Without, hasLabel) {
				prog.listing.Tests[i].Selected, prog.whole = false, false
			}
		}
		prog.units = prog.makeUnits(estimate)
	}
	if p.complete() {
		if err := p.checkSelection(all); err != nil {
			return err
		}
	}
	if p.options.Shard.Count > 0 && len(listed) > 0 {
		p.cut(listed)
	}
	return nil
}

// checkSelection refuses a selection that matches nothing in the whole job, and notes its likely mistakes.
func (p *Plan) checkSelection(all catalog) error {
	selection, judged := p.options.Selection, all.filtered()
	if selection.byName() {
		judged = all
	}
	var leftOut []string
	for _, s := range p.steps {
		if s.leftOut != "" {
			leftOut = append(leftOut, s.leftOut)
		}
		if s.Command == nil && len(catalog(s.programs).tests()) == 0 && len(p.steps) > 1 || len(all) == 0 {
			return driver.Failuref("%s has no tests%s", cmp.Or(s.Suite.Package, s.Suite.Binary, s.Name), indented(leftOut))
		}
	}
	if len(judged) == 0 {
		return nil
	}
	if !judged.selectsAny() {
		return driver.Failuref("%w%s", judged.emptyError(selection.within(judged[0].step.Suite)), indented(leftOut))
	}
	p.notices = slices.Concat(p.notices, judged.doubts(selection), leftOut)
	return nil
}

func indented(lines []string) (text string) {
	for _, line := range lines {
		text += "\n  " + line
	}
	return text
}

// narrow deselects the tests that the selection does not name.
func (p *Plan) narrow(listed, all catalog) error {
	selection := p.options.Selection
	names, unknown := all.resolve(selection.Names)
	failed := p.indexFailures()
	for _, prog := range listed {
		tests := prog.listing.Tests
		wanted, groups, reached := map[string]bool{}, map[int]bool{}, map[string]bool{}
		for i, test := range tests {
			again := failed.take(prog.tests[i], p.asked.found)
			wanted[test.Name] = wanted[test.Name] || again || names[test.Name]
			if again && test.Selected && test.Group != 0 {
				groups[test.Group] = true
			}
		}
		for _, test := range tests {
			reached[test.Name] = reached[test.Name] || test.Selected && (wanted[test.Name] || groups[test.Group])
		}
		for i, test := range tests { // no pattern tells namesakes apart
			tests[i].Selected = test.Selected && reached[test.Name]
		}
		for name, asked := range wanted {
			if asked && !reached[name] {
				p.asked.leftOut++
			}
		}
	}
	if !p.complete() {
		return nil
	}
	for i, test := range selection.Failed {
		if !p.asked.found[i] {
			unknown = append(unknown, test.Name)
		}
	}
	given := len(selection.Names) + len(selection.Failed)
	if len(unknown) > 0 {
		return all.unknownError(unknown, given)
	}
	if p.asked.leftOut > 0 {
		p.notices = append(p.notices, fmt.Sprintf("%d of the %s given will not run: pending, or left out by a filter",
			p.asked.leftOut, driver.Count(given, "name")))
	}
	return nil
}

// cut keeps one shard's units. The digest covers the whole division, so that
// shards made from other tests or other timings are not merged by mistake.
func (p *Plan) cut(listed catalog) {
	var units []spread.Unit
	for i, prog := range listed {
		for _, unit := range prog.units {
			unit.Tester = i
			units = append(units, unit)
		}
		prog.units = nil
	}
	work, shard := spread.ByCount, p.options.Shard
	if !p.options.Timings.empty() {
		work = spread.ByTime
	}
	shards := spread.Shards(units, shard.Count, work)
	earlier := cmp.Or(p.shard, &events.Shard{})
	digest, total := sha256.New(), 0
	fmt.Fprintln(digest, earlier.Digest, shard.Count)
	for n, units := range shards {
		for _, unit := range units {
			prog := listed[unit.Tester]
			for _, i := range unit.Tests {
				fmt.Fprintln(digest, n, prog.tests[i].ID)
			}
			total += len(unit.Tests)
			if n+1 == shard.Index {
				prog.units = append(prog.units, unit)
			}
		}
	}
	p.shard = &events.Shard{
		Index: shard.Index, Count: shard.Count, Total: earlier.Total + total, Digest: fmt.Sprintf("%x", digest.Sum(nil)[:16]),
	}
	if len(shards) < shard.Count && len(shards) < total {
		p.notices = append(p.notices, fmt.Sprintf("the %d tests fill only %s: %s",
			total, driver.Count(len(shards), "shard"), listed.whyWhole()))
	}
}

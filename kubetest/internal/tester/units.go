package tester

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// identify gives each test an ID that depends neither on the variant nor on where it was compiled.
func (prog *program) identify() {
	prog.tests = make([]events.Test, len(prog.listing.Tests))
	namesakes := map[string]int{}
	for i, test := range prog.listing.Tests {
		id := hash(prog.step.Name, prog.listing.Package, prog.listing.Description, test.Name)
		namesakes[test.Name]++
		if namesakes[test.Name] > 1 {
			id += fmt.Sprint("-", namesakes[test.Name])
		}
		prog.tests[i] = events.Test{
			ID: id, Step: prog.step.Name, Package: prog.listing.Package, Name: test.Name, Labels: test.Labels, Location: test.Location,
		}
	}
}

func hash(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:8])
}

// makeUnits groups the selected tests that cannot be run apart: those of one
// group, and those of one name, which no pattern tells apart.
func (prog *program) makeUnits(estimate func(events.Test) int64) (units []spread.Unit) {
	tests := prog.listing.Tests
	leader := make([]int, len(tests)) // a union-find forest
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	join := func(a, b int) { leader[max(find(a), find(b))] = min(find(a), find(b)) }

	firstNamed, firstIn := map[string]int{}, map[int]int{}
	for i, test := range tests {
		leader[i] = i
		if !test.Selected {
			continue
		}
		if first, seen := firstNamed[test.Name]; seen {
			join(first, i)
		} else {
			firstNamed[test.Name] = i
		}
		if first, seen := firstIn[test.Group]; seen {
			join(first, i)
		} else if test.Group != 0 {
			firstIn[test.Group] = i
		}
	}

	at := map[int]int{}
	for i, test := range tests {
		if !test.Selected {
			continue
		}
		if find(i) == i {
			at[i], units = len(units), append(units, spread.Unit{ID: prog.tests[i].ID})
		}
		unit := &units[at[find(i)]]
		unit.Tests = append(unit.Tests, i)
		unit.Millis += estimate(prog.tests[i])
	}
	return units
}

// testsOf returns the indexes of the units' tests, in the listing's order.
func testsOf(units []spread.Unit) (specs []int) {
	for _, unit := range units {
		specs = append(specs, unit.Tests...)
	}
	slices.Sort(specs)
	return specs
}

// whyWhole says why tests stay together.
func (c catalog) whyWhole() string {
	for _, prog := range c {
		if prog.listing.CoarseGroups != "" {
			return prog.listing.CoarseGroups
		}
	}
	return "an Ordered container stays whole, as do specs of one name"
}

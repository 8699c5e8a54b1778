package tester

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// identity is who a test is. An older result has only the name.
type identity struct{ variant, step, pkg, name string }

func identityOf(test events.Test) identity {
	return identity{test.Variant, test.Step, test.Package, test.Name}
}

// Failures returns the planned tests of a variant that failed or did not run, themselves or in a part.
func Failures(result events.Result, variant string) (tests []events.Test) {
	unfinished := func(test events.Test) bool { return test.Status == events.Failed || test.Status == events.NotRun }
	all := slices.Concat(result.Specs, result.Groups)
	// A run without a matrix may rerun one with, and the other way round.
	if variant != "" && slices.ContainsFunc(all, func(test events.Test) bool { return test.Variant != "" }) {
		all = slices.DeleteFunc(all, func(test events.Test) bool { return test.Variant != variant })
	}
	parents := map[string]bool{}
	for _, test := range all {
		parents[test.Parent] = parents[test.Parent] || unfinished(test)
	}
	seen := map[identity]bool{}
	for _, test := range all {
		test.Variant = ""
		if test.Parent == "" && !strings.HasPrefix(test.ID, events.FromJUnit) &&
			(unfinished(test) || test.ID != "" && parents[test.ID]) && !seen[identityOf(test)] {
			seen[identityOf(test)], tests = true, append(tests, test)
		}
	}
	return tests
}

// failureIndex finds the entries of Selection.Failed that stand for a test.
type failureIndex map[identity][]int

func (p *Plan) indexFailures() failureIndex {
	index := failureIndex{}
	for i, test := range p.options.Selection.Failed {
		key := identity{step: test.Step, pkg: test.Package, name: test.Name}
		if _, err := p.step(test.Step); err != nil { // the job has changed, so any step will do
			key.step = ""
		}
		index[key] = append(index[key], i)
	}
	return index
}

// take reports whether the test failed earlier, and notes the entries that say so as found.
func (index failureIndex) take(test events.Test, found map[int]bool) bool {
	entries := slices.Concat(index[identity{"", test.Step, test.Package, test.Name}], index[identity{"", "", test.Package, test.Name}],
		index[identity{name: test.Name}])
	for _, i := range entries {
		found[i] = true
	}
	return len(entries) > 0
}

// Timings is how many seconds tests took. Its zero value knows nothing.
type Timings struct{ seconds map[identity]float64 }

// likeness returns the keys under which a test's time is kept, the most exact first.
func likeness(test events.Test) []identity {
	return []identity{identityOf(test), {"", test.Step, test.Package, test.Name}, {"", "", test.Package, test.Name}, {name: test.Name}}
}

// TimingsOf returns each planned test's longest time in earlier runs, whatever their order.
func TimingsOf(results ...events.Result) Timings {
	t := Timings{map[identity]float64{}}
	for _, result := range results {
		for _, test := range slices.Concat(result.Specs, result.Groups) {
			for _, key := range likeness(test) {
				if test.Status != events.NotRun && test.Parent == "" {
					t.seconds[key] = max(t.seconds[key], test.Seconds)
				}
			}
		}
	}
	return t
}

func (t Timings) empty() bool { return len(t.seconds) == 0 }

func (t Timings) of(test events.Test) (seconds float64, known bool) {
	for _, key := range likeness(test) {
		if seconds, known = t.seconds[key]; known {
			break
		}
	}
	return seconds, known
}

// estimator returns the expected milliseconds of a test. A new one is taken to be typical, or ten times that if Slow.
func (t Timings) estimator(variant string) func(events.Test) int64 {
	typical := 1.0
	if known := slices.DeleteFunc(slices.Sorted(maps.Values(t.seconds)), func(s float64) bool { return s <= 0 }); len(known) > 0 {
		typical = known[len(known)/2]
	}
	return func(test events.Test) int64 {
		test.Variant = variant
		seconds, known := t.of(test)
		if !known {
			seconds = typical
			if slices.Contains(test.Labels, "Slow") || strings.Contains(test.Name, "[Slow]") {
				seconds *= 10
			}
		}
		const year = 365 * 24 * 3600
		return max(1, int64(min(seconds, year)*1000))
	}
}

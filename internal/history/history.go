// Package history follows each test through many runs, and tells a flake from a breakage.
package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/owners"
)

// History is the JSON of "kubetest history".
type History struct {
	Schema int `json:"schema"`
	// Runs are in the order of their start.
	Runs []Run `json:"runs"`
	// Tests are grouped by owner, the worst first.
	Tests []Test `json:"tests"`
}

// Run is one command that tested.
type Run struct {
	Started time.Time `json:"started"`
	Commit  string    `json:"commit,omitempty"`
	// Dir is its run directory, on this machine or in a bucket.
	Dir string `json:"dir"`
}

// Trend is what a test's results amount to.
type Trend string

// The trends.
const (
	Broken   Trend = "broken" // it has failed since one run
	Flaky    Trend = "flaky"
	Fixed    Trend = "fixed" // it was broken, and passes now
	Passing  Trend = "passing"
	NeverRan Trend = "never-ran"
)

func trends() []Trend { return []Trend{Broken, Flaky, Fixed, Passing, NeverRan} }

// Test is one test in one variant.
type Test struct {
	identity
	Owner string `json:"owner"`
	// Runs counts how often it passed or failed, repetitions included. A pass on a retry counts among the Failures.
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
	// Flaky may be true of a test that has since broken.
	Flaky bool  `json:"flaky"`
	Trend Trend `json:"trend"`
	// Since is the run from which a broken test has failed, and LastPass the one before, if it ever passed.
	Since    *Run `json:"since,omitempty"`
	LastPass *Run `json:"lastPass,omitempty"`
	// Seconds is the median of its durations.
	Seconds float64  `json:"seconds"`
	Results []Result `json:"results"`
}

type identity struct {
	Name    string `json:"name"`
	Variant string `json:"variant,omitempty"`
	Step    string `json:"step,omitempty"`
	Package string `json:"package,omitempty"`
	suite   string
	// occurrence tells apart the tests of one run that are alike in all else.
	occurrence int
}

// Result is how a test fared in one run. One that both failed and passed there is flaky.
type Result struct {
	Run     int           `json:"run"` // an index of History.Runs
	Status  events.Status `json:"status"`
	Seconds float64       `json:"seconds"`
	anchor  string        // of a failure, in the run's report
}

func (r Result) ran() bool { return r.Status != events.Skipped && r.Status != events.NotRun }

// build follows the tests through the runs. Their owners come from table, which may be nil, or else from their last run.
func build(runs []*foundRun, table *owners.Table) History {
	runs = withoutDoubles(runs)
	slices.SortFunc(runs, func(a, b *foundRun) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Dir, b.Dir)) })
	variantOf := impliedVariants(runs)
	h := History{Schema: events.Schema, Runs: []Run{}, Tests: []Test{}}
	index := map[identity]int{}
	for n, run := range runs {
		h.Runs = append(h.Runs, run.Run)
		variant := variantOf(run)
		for _, found := range run.tests {
			id := found.identity.Value()
			id.Variant = cmp.Or(id.Variant, variant)
			i, known := index[id]
			if !known {
				i, index[id] = len(h.Tests), len(h.Tests)
				h.Tests = append(h.Tests, Test{identity: id})
			}
			test := &h.Tests[i]
			found.Run = n
			test.Results, test.Owner = append(test.Results, found.Result), found.owner.Value()
			test.Runs += found.runs
			test.Failures += found.failures
		}
	}
	for i := range h.Tests {
		test := &h.Tests[i]
		if table != nil {
			test.Owner = cmp.Or(table.Owner(test.Name), test.Owner)
		}
		test.judge(h.Runs)
	}
	order := trends()
	slices.SortStableFunc(h.Tests, func(a, b Test) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), slices.Index(order, a.Trend)-slices.Index(order, b.Trend),
			cmp.Compare(b.Failures*a.Runs, a.Failures*b.Runs), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Variant, b.Variant))
	})
	return h
}

// withoutDoubles leaves out copies of a run. A merged report counts in place of its runs only if some of them are not there.
func withoutDoubles(runs []*foundRun) []*foundRun {
	slices.SortFunc(runs, func(a, b *foundRun) int { return cmp.Compare(a.Dir, b.Dir) })
	present, merged := map[string]bool{}, map[string]bool{}
	for _, run := range runs {
		present[run.id] = true
	}
	runs = slices.DeleteFunc(runs, func(run *foundRun) bool {
		if !slices.ContainsFunc(run.merged, func(id string) bool { return !present[id] }) {
			return run.merged != nil
		}
		for _, id := range run.merged {
			merged[id] = true
		}
		return false
	})
	type copyOf struct {
		id      string
		started int64
	}
	seen := map[copyOf]bool{}
	return slices.DeleteFunc(runs, func(run *foundRun) bool {
		key := copyOf{run.id, run.Started.UnixNano()}
		double := seen[key] || merged[run.id]
		seen[key] = true
		return double
	})
}

// impliedVariants names, for runs outside a matrix, the deployer and the minor version of Kubernetes where those differ.
func impliedVariants(runs []*foundRun) func(*foundRun) string {
	deployments, versions := map[string]bool{}, map[string]bool{}
	for _, run := range runs {
		deployments[run.deployment], versions[run.version] = true, true
	}
	delete(deployments, "")
	delete(versions, "")
	return func(run *foundRun) (variant string) {
		if len(deployments) > 1 && run.deployment != "" {
			variant += ",deployment=" + run.deployment
		}
		if len(versions) > 1 && run.version != "" {
			variant += ",extract=" + run.version
		}
		return variant[min(1, len(variant)):]
	}
}

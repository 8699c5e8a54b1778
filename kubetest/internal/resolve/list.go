package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// OwnersFile is the default of --owners.
const OwnersFile = "test_owners.csv"

// Listing returns a job that has only the tests which --test would run, and its document.
// With all, it has every test of those suites instead, and no owners.
func (q *Request) Listing(all bool) (job.Job, *config.Document, error) {
	test := q.Typed.Blank()
	for _, e := range test.Entries() {
		if all && (e.Is(config.Filter) || e.Is(config.NoRerun) && e.Is(config.ImpliesTest)) {
			e.Clear(config.FromVariant)
		}
	}
	test.Test.Set(true, config.FromVariant)
	r := q.load(test)
	r.variables()
	r.release()
	r.steps()
	r.selectTests()
	r.checkSelection()
	for _, s := range r.job.Steps {
		if suite, ok := s.Action.(*steps.Suite); ok {
			r.problems.Add(suite.Check(r.job, s))
		}
	}
	if all {
		r.job.Tests.Selection.Focus = []string{"^"} // any focus lifts a suite's default exclusions
	} else {
		r.owners()
	}
	r.deferMisreadPatterns()
	return r.job, r.Document, r.problems.Err()
}

// owners reads --owners, else the file in the working directory, else the one built in.
func (r *resolver) owners() {
	table, err := ReadOwners(config.Absolute(cmp.Or(r.Owners.Value, OwnersFile)))
	if errors.Is(err, fs.ErrNotExist) && r.Owners.Value == "" {
		err = nil
		if r.hasBuiltin() && r.request.Owners != nil {
			table, err = owners.Parse(r.request.Owners)
		}
	}
	r.job.Tests.Owners = table
	r.problems.Add(err)
}

// ReadOwners reads an owners file.
func ReadOwners(path string) (*owners.Table, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	table, err := owners.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

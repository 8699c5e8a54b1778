// Package grid arranges the results of a matrix as tests by variants.
package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Row is one test in every variant.
type Row struct {
	// Test is the first of its results.
	Test events.Test
	// Cells has, for each of the result's variants, an index into its Specs, or Absent.
	Cells []int
	// Finding tells a failure that depends on the variant from one that does not, and from a flake.
	Finding string
	rank    int
}

// Absent is the cell of a variant that did not plan the test.
const Absent = -1

// Rows returns a row for each test, those that failed first, or none unless r has several variants.
func Rows(r events.Result) (rows []Row) {
	if len(r.Variants) < 2 {
		return nil
	}
	columns := map[string]int{}
	for i, variant := range r.Variants {
		columns[variant.Name] = i
	}
	namesakes := map[[4]string][]int{}
	for i, test := range r.Specs {
		column, known := columns[test.Variant]
		if !known {
			continue
		}
		key := [4]string{test.Step, test.Package, test.Suite, test.Name}
		free := slices.IndexFunc(namesakes[key], func(row int) bool { return rows[row].Cells[column] == Absent })
		if free < 0 {
			free, namesakes[key] = len(namesakes[key]), append(namesakes[key], len(rows))
			rows = append(rows, Row{Test: test, Cells: slices.Repeat([]int{Absent}, len(r.Variants))})
		}
		rows[namesakes[key][free]].Cells[column] = i
	}
	for i := range rows {
		rows[i].judge(r)
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(b.rank, a.rank) })
	return rows
}

// Uniform reports whether the test did not fail, and fared alike in all variants that were tested.
func (row Row) Uniform() bool { return row.rank == 0 }

func (row *Row) judge(r events.Result) {
	var failing, flaky []string
	statuses := map[events.Status]bool{}
	for column, cell := range row.Cells {
		if r.Variants[column].Untested != "" {
			continue
		}
		var test events.Test
		if cell != Absent {
			test = r.Specs[cell]
		}
		switch statuses[test.Status] = true; {
		case test.Status == events.Failed && test.Failures == test.Runs:
			failing = append(failing, test.Variant)
		case test.Troubled():
			flaky = append(flaky, test.Variant)
		}
	}
	var findings []string
	switch {
	case len(failing) == len(row.Cells):
		findings = append(findings, "fails on every variant")
	case len(failing) > 0 && len(flaky) == 0 && statuses[events.Passed]:
		findings = append(findings, "fails only on "+list(failing))
	case len(failing) > 0:
		findings = append(findings, "fails on "+list(failing))
	}
	if len(flaky) > 0 {
		findings = append(findings, "flaky on "+list(flaky))
	}
	row.Finding = strings.Join(findings, "; ")
	switch {
	case len(failing) > 0:
		row.rank = 3
	case len(flaky) > 0:
		row.rank = 2
	case len(statuses) > 1:
		row.rank = 1
	}
}

func list(variants []string) string {
	const named = 4
	if len(variants) > named {
		return fmt.Sprintf("%d variants", len(variants))
	}
	return strings.Join(variants, " and ")
}

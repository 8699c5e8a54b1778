package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/grid"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// gridRows is how many tests the grid shows. With more, it leaves out those that fared alike everywhere.
const gridRows = 30

// variants numbers the variants of a matrix, and shows a grid of the tests by those numbers.
func (s *summary) variants() {
	r := s.result
	if len(r.Variants) < 2 {
		return
	}
	s.heading("Variants")
	header := ""
	for i, variant := range r.Variants {
		status := events.Failed
		if variant.Verdict == events.VerdictPassed {
			status = events.Passed
		}
		s.add(fmt.Sprintf("  %2d  %s %s%s\n", i+1, s.mark(status), plaintext.Line(variant.Name),
			s.aside(plaintext.Line(variantOutcome(r, variant)))))
		header += fmt.Sprintf("%-*s ", s.markWidth(), strconv.Itoa(i+1))
	}
	all := grid.Rows(r)
	rows := all
	if len(rows) > gridRows {
		rows = slices.DeleteFunc(slices.Clone(rows), grid.Row.Uniform)
	}
	if rows = rows[:min(len(rows), gridRows)]; len(rows) > 0 {
		s.add("\n  " + s.paint(faint, strings.TrimSpace(header)) + "\n")
	}
	for _, row := range rows {
		s.add("  ")
		for _, cell := range row.Cells {
			mark := s.pick(faint, "·", ".")
			if cell != grid.Absent && r.Specs[cell].Status != events.NotRun {
				mark = s.mark(r.Specs[cell].Status)
			}
			s.add(mark + strings.Repeat(" ", 1+s.markWidth()-s.shortMarkWidth()))
		}
		row.Test.Variant = ""
		s.add(s.places.name(row.Test) + s.aside(plaintext.Line(row.Finding)) + "\n")
	}
	if more := len(all) - len(rows); more > 0 && len(rows) > 0 {
		s.add(fmt.Sprintf("  and %d more tests, which the report lists\n", more))
	}
}

// A column of the grid has room for a mark and for the number of its variant.
func (s style) markWidth() int { return max(2, s.shortMarkWidth()) }

func (s style) shortMarkWidth() int {
	if s.symbols {
		return 1
	}
	return len("FLAKY")
}

func variantOutcome(r events.Result, variant events.Variant) string {
	if variant.Untested != "" {
		return "not tested: " + variant.Untested
	}
	r.Specs = slices.DeleteFunc(slices.Clone(r.Specs), func(test events.Test) bool { return test.Variant != variant.Name })
	text := counts(r.Count)
	if variant.ServerVersion != "" && !strings.Contains(variant.Name, variant.ServerVersion) {
		text += " on " + variant.ServerVersion
	}
	return strings.TrimSpace(text)
}

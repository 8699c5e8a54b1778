package page

import (
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/grid"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// Grid is a table of tests by the variants of a matrix, or by runs.
type Grid struct {
	// Bars draws each cell as a bar, which leaves room for many columns and none for their headings.
	Bars    bool
	Columns []Column
	Rows    []Row
}

// Column heads a variant.
type Column struct {
	Name, Verdict, Detail string
	Tone                  events.Status
}

// Row is one test.
type Row struct {
	Name, Place, Finding string
	Cells                []Cell
}

// Cell is how a test fared. It has no Status if the test was not planned.
type Cell struct {
	Status events.Status
	Label  string // says which column it is in
	URL    string
	Height int // of a bar, in percent
}

// maxCells bounds the grid of a matrix; the list of tests has every result.
const maxCells = 5000

// addMatrix draws the grid, if the run is a matrix, and returns the finding of each of its tests.
func (v *view) addMatrix() (findings map[int]string) {
	if len(v.Variants) < 2 {
		return nil
	}
	v.Matrix, findings = &Grid{}, map[int]string{}
	for _, variant := range v.Variants {
		c := Column{Name: variant.Name, Tone: events.Failed, Verdict: variant.Verdict, Detail: variant.ServerVersion}
		if variant.Verdict == events.VerdictPassed {
			c.Tone = events.Passed
		} else if variant.Untested != "" {
			c.Tone, c.Verdict, c.Detail = events.NotRun, "not tested", plaintext.Ends(variant.Untested, leastText)
		}
		v.Matrix.Columns = append(v.Matrix.Columns, c)
	}
	for _, test := range grid.Rows(v.Result) {
		row := Row{Name: test.Test.Name, Finding: test.Finding}
		for column, i := range test.Cells {
			cell := Cell{Label: v.Variants[column].Name}
			if i != grid.Absent {
				it := v.Data.Tests[i]
				row.Place, cell.Status, cell.URL, findings[i] = it.Place, it.Status, Fragment(it.Anchor), test.Finding
			}
			row.Cells = append(row.Cells, cell)
		}
		if len(v.Matrix.Rows)*len(v.Variants) < maxCells {
			v.Matrix.Rows = append(v.Matrix.Rows, row)
		} else {
			v.MoreRows++
		}
	}
	return findings
}

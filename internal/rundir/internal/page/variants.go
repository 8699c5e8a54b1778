package page

import (
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/grid"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// maxCells bounds the grid; the list of specs has every result.
const maxCells = 5000

// matrix is the grid of tests by variants.
type matrix struct {
	Columns  []column
	Rows     []row
	MoreRows int
}

type column struct{ Name, Tone, Verdict, Detail string }

type row struct {
	Name, Place, Finding string
	Cells                []cell
}

// cell has no Status if its variant did not plan the test.
type cell struct {
	Status events.Status
	Spec   int
}

// newMatrix returns nil for a run that is no matrix. It also gives each failed spec its row's finding.
func newMatrix(r events.Result, specs []item) *matrix {
	if len(r.Variants) < 2 {
		return nil
	}
	m := &matrix{}
	for _, variant := range r.Variants {
		c := column{Name: plaintext.Line(variant.Name), Tone: "failed", Verdict: variant.Verdict, Detail: plaintext.Line(variant.ServerVersion)}
		if variant.Verdict == events.VerdictPassed {
			c.Tone = "passed"
		} else if variant.Untested != "" {
			c.Tone, c.Verdict, c.Detail = "not-run", "not tested", plaintext.Ends(plaintext.Line(variant.Untested), leastText)
		}
		m.Columns = append(m.Columns, c)
	}
	for _, test := range grid.Rows(r) {
		shown := row{Name: plaintext.Line(test.Test.Name), Finding: plaintext.Line(test.Finding)}
		for _, i := range test.Cells {
			if i == grid.Absent {
				shown.Cells = append(shown.Cells, cell{})
				continue
			}
			shown.Place, shown.Cells = specs[i].Place, append(shown.Cells, cell{r.Specs[i].Status, i})
			if r.Specs[i].Troubled() {
				specs[i].Finding = shown.Finding
			}
		}
		if len(m.Rows)*len(m.Columns) < maxCells {
			m.Rows = append(m.Rows, shown)
		} else {
			m.MoreRows++
		}
	}
	return m
}

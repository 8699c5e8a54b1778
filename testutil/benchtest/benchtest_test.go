package benchtest

import "testing"

func TestARowIsJudgedByItsMedians(t *testing.T) {
	for _, c := range []struct {
		row  Row
		want bool
	}{
		{Row{AtMost: 0.5, Ours: []float64{1, 99, 1}, Theirs: []float64{2}}, true},
		{Row{AtMost: 0.5, Ours: []float64{1, 2}, Theirs: []float64{2}}, false},
		{Row{AtLeast: 1.5, Ours: []float64{3}, Theirs: []float64{2}}, true},
		{Row{AtLeast: 1.5, Ours: []float64{2}, Theirs: []float64{2}}, false},
		{Row{AtMost: 1, Ours: []float64{0}, Theirs: []float64{0}}, false},
	} {
		if line, met := c.row.judge(); met != c.want {
			t.Errorf("met is %t: %s", met, line)
		}
	}
}

package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// activity is what is going on now.
type activity struct {
	steps []*runningStep
	specs []events.Test // running, the oldest first
	ended map[attempt]events.Status
	// Progress counts the planned tests and not their parts, which are known only once they run.
	planned map[events.Key]bool
	done    int
	counts  map[events.Status]int
}

type attempt struct {
	key events.Key
	n   int
}

type runningStep struct {
	name, cluster, variant string
	started                time.Time
	text                   string
	bars                   []events.Progress
}

func (a *activity) plan(specs []events.Test) {
	if a.planned == nil {
		a.planned = map[events.Key]bool{}
	}
	for _, spec := range specs {
		if spec.Parent == "" {
			a.planned[spec.Key()] = true
		}
	}
}

func (a *activity) find(name, cluster, variant string) int {
	return slices.IndexFunc(a.steps, func(s *runningStep) bool { return s.name == name && s.cluster == cluster && s.variant == variant })
}

func (a *activity) begin(step events.Step, at time.Time) {
	a.steps = append(a.steps, &runningStep{name: step.Name, cluster: step.Cluster, variant: step.Variant, started: at})
}

// end returns how many seconds the step took.
func (a *activity) end(step events.Step, at time.Time) float64 {
	i := a.find(step.Name, step.Cluster, step.Variant)
	if i < 0 {
		return step.Seconds
	}
	took := at.Sub(a.steps[i].started).Seconds()
	// No spec outlives the steps that were running when it began.
	a.steps = slices.Delete(a.steps, i, i+1)
	a.specs = slices.DeleteFunc(a.specs, func(spec events.Test) bool {
		return len(a.steps) == 0 || spec.Started.Before(a.steps[0].started)
	})
	return took
}

func (a *activity) progress(p events.Progress) {
	i := a.find(p.Step, p.Cluster, "")
	if i < 0 {
		return
	}
	step := a.steps[i]
	switch bar := slices.IndexFunc(step.bars, func(b events.Progress) bool { return b.Text == p.Text }); {
	case p.Total <= 0:
		step.text = p.Text
	case bar >= 0 && p.Done >= p.Total:
		step.bars = slices.Delete(step.bars, bar, bar+1)
	case bar >= 0:
		step.bars[bar] = p
	case p.Done < p.Total:
		step.bars = append(step.bars, p)
	}
}

// spec notes an event, and reports whether it is news: a result often comes
// twice, as it happens and again with the suite's report.
func (a *activity) spec(spec events.Test, at time.Time) bool {
	if a.ended == nil {
		a.ended, a.counts = map[attempt]events.Status{}, map[events.Status]int{}
	}
	key := attempt{spec.Key(), spec.Attempt}
	a.specs = slices.DeleteFunc(a.specs, func(s events.Test) bool { return key == attempt{s.Key(), s.Attempt} })
	count := func(status events.Status, n int) {
		if a.planned[spec.Key()] {
			a.counts[status] += n
			a.done += n
		}
	}
	before, known := a.ended[key]
	if known {
		count(before, -1)
		delete(a.ended, key)
	}
	if spec.Status == events.Running {
		spec.Started = at
		a.specs = append(a.specs, spec)
	} else {
		a.ended[key] = spec.Status
		count(spec.Status, 1)
	}
	return before != spec.Status && !spec.Group // a group's parts have spoken for it
}

func (a *activity) tally() string {
	done := fmt.Sprintf("%d/%d tests", a.done, len(a.planned))
	if a.done > len(a.planned) {
		done = fmt.Sprintf("%d runs of %d tests", a.done, len(a.planned))
	}
	if a.done == 0 {
		return done
	}
	return done + ": " + counts(func(s events.Status) int { return a.counts[s] })
}

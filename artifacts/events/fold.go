package events

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Fold accumulates events. Its zero value is ready; it is not safe for concurrent use.
type Fold struct {
	result   Result
	last     time.Time
	first    Class // of the earliest failed step or problem
	planned  []Test
	attempts map[string]map[int]Test // by ID, then Attempt
}

// Add takes the next event into account.
func (f *Fold) Add(e Event) {
	r := &f.result
	if r.Started.IsZero() {
		r.Started = e.Time
	}
	if e.Time.After(f.last) {
		f.last = e.Time
	}
	switch {
	case e.Run != nil:
		r.Run = *e.Run
	case e.Plan != nil:
		f.addPlan(*e.Plan)
	case e.Step != nil:
		f.addStep(*e.Step, e.Time)
		if e.Step.Status == Failed {
			f.first = cmp.Or(f.first, e.Step.Class, Infrastructure)
		}
	case e.Spec != nil:
		f.addSpec(*e.Spec, e.Time)
	case e.Cluster != nil:
		r.Clusters = append(slices.DeleteFunc(r.Clusters, func(c Cluster) bool { return c.Name == e.Cluster.Name }), *e.Cluster)
	case e.Problem != nil:
		r.Problems, f.first = append(r.Problems, *e.Problem), cmp.Or(f.first, e.Problem.Class)
	case e.Notice != "":
		r.Notices = append(r.Notices, e.Notice)
	case e.Metadata != nil:
		if r.Metadata == nil {
			r.Metadata = map[string]string{}
		}
		maps.Copy(r.Metadata, e.Metadata)
	case e.End != nil:
		r.Finished = true
	}
}

func (f *Fold) addPlan(plan Plan) {
	f.result.Suite = cmp.Or(f.result.Suite, plan.Suite)
	f.result.Shard = cmp.Or(plan.Shard, f.result.Shard)
	if f.attempts == nil {
		f.attempts = map[string]map[int]Test{}
	}
	for _, spec := range plan.Specs {
		if f.attempts[spec.ID] == nil {
			f.attempts[spec.ID] = map[int]Test{}
			f.planned = append(f.planned, spec)
		}
	}
}

func (f *Fold) addSpec(spec Test, at time.Time) {
	attempts := f.attempts[spec.ID]
	if attempts == nil {
		if spec.Status != Running {
			f.result.Problems = append(f.result.Problems, Problem{Class: TestFailure, Message: "a spec ran that was not planned: " + spec.Name})
		}
		return
	}
	if spec.Started.IsZero() && spec.Status == Running {
		spec.Started = at
	}
	attempts[spec.Attempt] = spec
}

func (f *Fold) addStep(step Step, at time.Time) {
	steps := f.result.Steps
	begun := slices.IndexFunc(steps, func(s Step) bool {
		return s.Status == Running && s.Name == step.Name && s.Cluster == step.Cluster
	})
	if step.Status == Running || begun < 0 {
		step.Started = at
		f.result.Steps = append(steps, step)
		return
	}
	step.Started, step.Log = steps[begun].Started, cmp.Or(step.Log, steps[begun].Log)
	step.Seconds = seconds(step.Started, at)
	steps[begun] = step
}

// Running returns the steps and the specs that have begun and not ended.
func (f *Fold) Running() (steps []Step, specs []Test) {
	for _, step := range f.result.Steps {
		if step.Status == Running {
			steps = append(steps, step)
		}
	}
	for _, planned := range f.planned {
		for _, attempt := range f.attempts[planned.ID] {
			if attempt.Status == Running {
				specs = append(specs, attempt)
			}
		}
	}
	return steps, specs
}

// Result judges the events so far, as if the run had died after the last one.
func (f *Fold) Result() Result {
	r := f.result
	r.Schema, r.Seconds = Schema, seconds(r.Started, f.last)
	r.Problems, r.Clusters, r.Metadata = slices.Clone(r.Problems), slices.Clone(r.Clusters), maps.Clone(r.Metadata)
	r.Steps = append([]Step{}, r.Steps...)
	for i, step := range r.Steps {
		if step.Status == Running {
			step.Status, step.Class, step.Message = Failed, Infrastructure, "the step did not finish"
			step.Seconds = seconds(step.Started, f.last)
			r.Steps[i] = step
		}
	}
	r.Specs = make([]Test, len(f.planned))
	for i, planned := range f.planned {
		r.Specs[i] = f.settle(planned)
	}
	r.judge(f.first)
	return r
}

// settle reduces a spec's attempts to the worst one, so that a later success hides nothing.
func (f *Fold) settle(planned Test) Test {
	severity := []Status{Skipped, Passed, Flaky, NotRun, Failed}
	attempts := f.attempts[planned.ID]
	worst := Test{Status: NotRun}
	runs, failures := 0, 0
	for i, n := range slices.Sorted(maps.Keys(attempts)) {
		attempt := attempts[n]
		if !slices.Contains(severity, attempt.Status) {
			attempt.Status, attempt.Seconds = Failed, seconds(attempt.Started, f.last)
			attempt.Message = "the spec was still running when the suite ended"
		}
		if attempt.Status != Skipped && attempt.Status != NotRun {
			runs++
		}
		if attempt.Status == Failed || attempt.Status == Flaky {
			failures++
		}
		if i == 0 || slices.Index(severity, attempt.Status) > slices.Index(severity, worst.Status) {
			worst = attempt
		}
	}
	if runs > 1 {
		worst.Runs, worst.Failures = runs, failures
	}
	worst.ID, worst.Name, worst.Labels = planned.ID, planned.Name, append([]string{}, planned.Labels...)
	worst.Owner, worst.Location = planned.Owner, cmp.Or(worst.Location, planned.Location)
	return worst
}

func seconds(from, to time.Time) float64 {
	if from.IsZero() {
		return 0
	}
	return float64(max(0, to.Sub(from).Milliseconds())) / 1000
}

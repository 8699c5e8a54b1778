package events

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Fold accumulates events. Its zero value is ready; it is not safe for concurrent use.
type Fold struct {
	earlier []Result // of the commands before the current one
	current command
}

// Add takes the next event into account.
func (f *Fold) Add(e Event) {
	if e.Run != nil && f.current.begun && e.Run.ID != f.current.result.Run.ID {
		f.earlier, f.current = append(f.earlier, f.current.judged().detached()), command{}
	}
	f.current.add(e)
}

// Result judges the events so far, as if the run had died after the last one.
// Of several commands it gives the sum, in which no success hides a failure.
func (f *Fold) Result() Result {
	if len(f.earlier) == 0 {
		return f.Latest()
	}
	return sum(f.Commands())
}

// Latest is Result for the last command alone.
func (f *Fold) Latest() Result { return f.current.judged() }

// Commands returns the result of each command, in order. Only the last still keeps a cluster.
func (f *Fold) Commands() []Result {
	all := slices.Clone(f.earlier)
	for i := range all {
		all[i].Clusters = slices.Clone(all[i].Clusters)
		for j := range all[i].Clusters {
			all[i].Clusters[j].Kept = nil
		}
	}
	return append(all, f.Latest())
}

// Running returns the steps and the specs that have begun and not ended.
func (f *Fold) Running() (steps []Step, specs []Test) {
	for _, step := range f.current.result.Steps {
		if step.Status == Running {
			steps = append(steps, step)
		}
	}
	for _, test := range f.current.tests {
		for _, attempt := range test.attempts {
			if attempt.Status == Running {
				specs = append(specs, attempt)
			}
		}
	}
	return steps, specs
}

// command folds the events from one Run to the next.
type command struct {
	begun  bool
	result Result
	last   time.Time
	first  Class // of the earliest failed step or problem
	tests  []*plannedTest
	byKey  map[Key]*plannedTest
}

type plannedTest struct {
	planned  Test
	attempts map[int]Test
	evidence map[int]*Evidence
}

func (c *command) add(e Event) {
	r := &c.result
	if r.Started.IsZero() {
		r.Started = e.Time
	}
	if e.Time.After(c.last) {
		c.last = e.Time
	}
	switch {
	case e.Run != nil:
		r.Run, c.begun = *e.Run, true
	case e.Plan != nil:
		c.addPlan(*e.Plan)
	case e.Step != nil:
		c.addStep(*e.Step, e.Time)
	case e.Spec != nil:
		c.addSpec(*e.Spec, e.Time)
	case e.Evidence != nil:
		c.addEvidence(e.Evidence)
	case e.Simulation != nil:
		c.addSimulation(*e.Simulation)
	case e.Cluster != nil:
		c.addCluster(*e.Cluster)
	case e.Images != nil:
		r.Images = AddImages(r.Images, e.Images...)
	case e.Variant != nil:
		r.Variants = append(r.Variants, *e.Variant)
	case e.Problem != nil:
		r.Problems, c.first = append(r.Problems, *e.Problem), cmp.Or(c.first, e.Problem.Class)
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

func (c *command) variant(own string) string { return cmp.Or(own, c.result.Run.Variant) }

func (c *command) addPlan(plan Plan) {
	r := &c.result
	r.Suite, r.Shard = cmp.Or(r.Suite, plan.Suite), cmp.Or(plan.Shard, r.Shard)
	if c.byKey == nil {
		c.byKey = map[Key]*plannedTest{}
	}
	for _, spec := range plan.Specs {
		spec.Variant, spec.Suite = c.variant(spec.Variant), cmp.Or(spec.Suite, plan.Suite)
		spec.Undivided = plan.Shard == nil || spec.Parent != ""
		if c.byKey[spec.Key()] == nil {
			test := &plannedTest{planned: spec, attempts: map[int]Test{}}
			c.byKey[spec.Key()], c.tests = test, append(c.tests, test)
		}
	}
}

func (c *command) addSpec(spec Test, at time.Time) {
	spec.Variant = c.variant(spec.Variant)
	test := c.byKey[spec.Key()]
	if test == nil {
		if spec.Status != Running {
			unplanned := Problem{Class: TestFailure, Message: "a spec ran that was not planned: " + spec.Name}
			c.result.Problems = append(c.result.Problems, unplanned)
		}
		return
	}
	if spec.Started.IsZero() && spec.Status == Running {
		spec.Started = at
	}
	test.attempts[spec.Attempt] = spec
}

func (c *command) addStep(step Step, at time.Time) {
	if step.Variant = c.variant(step.Variant); step.Status == Failed {
		c.first = cmp.Or(c.first, step.Class, Infrastructure)
	}
	steps := c.result.Steps
	begun := slices.IndexFunc(steps, func(s Step) bool {
		return s.Status == Running && s.Name == step.Name && s.Cluster == step.Cluster && s.Variant == step.Variant
	})
	if step.Status == Running || begun < 0 {
		step.Started = at
		c.result.Steps = append(steps, step)
		return
	}
	step.Started, step.Log = steps[begun].Started, cmp.Or(step.Log, steps[begun].Log)
	step.Seconds = seconds(step.Started, at)
	steps[begun] = step
}

// addCluster keeps what an earlier event about the cluster knew and this one does not.
func (c *command) addCluster(cluster Cluster) {
	cluster.Variant = c.variant(cluster.Variant)
	clusters := c.result.Clusters
	i := slices.IndexFunc(clusters, func(known Cluster) bool { return known.Name == cluster.Name && known.Variant == cluster.Variant })
	if i < 0 {
		c.result.Clusters = append(clusters, cluster)
		return
	}
	cluster.ID, cluster.ServerVersion = cmp.Or(cluster.ID, clusters[i].ID), cmp.Or(cluster.ServerVersion, clusters[i].ServerVersion)
	clusters[i] = cluster
}

func (c *command) addSimulation(found Simulation) {
	c.result.Simulation.add(found, c.result.Run.Variant)
	for _, key := range found.Tests {
		key.Variant = c.variant(key.Variant)
		if test := c.byKey[key]; test != nil {
			test.planned.Simulated = true
		}
	}
}

func (c *command) addEvidence(found *Evidence) {
	if found.Test == nil {
		for i, step := range slices.Backward(c.result.Steps) {
			if step.Status == Failed && step.Name == found.Step && step.Cluster == found.Cluster {
				c.result.Steps[i].Evidence = step.Evidence.with(found)
				break
			}
		}
		return
	}
	key := *found.Test
	key.Variant = c.variant(key.Variant)
	if test := c.byKey[key]; test != nil {
		if test.evidence == nil {
			test.evidence = map[int]*Evidence{}
		}
		test.evidence[found.Attempt] = test.evidence[found.Attempt].with(found)
	}
}

func (c *command) judged() Result {
	r := c.result
	r.Schema, r.Seconds = Schema, seconds(r.Started, c.last)
	r.Problems, r.Clusters, r.Metadata = slices.Clone(r.Problems), slices.Clone(r.Clusters), maps.Clone(r.Metadata)
	r.Steps = append([]Step{}, r.Steps...)
	for i, step := range r.Steps {
		if step.Status == Running {
			step.Status, step.Class, step.Message = Failed, Infrastructure, "the step did not finish"
			step.Seconds = seconds(step.Started, c.last)
			r.Steps[i] = step
		}
	}
	r.Specs = make([]Test, 0, len(c.tests))
	for _, test := range c.tests {
		worst := test.worstAttempt(c.last)
		if worst.Undivided = worst.Undivided && r.Shard != nil; worst.Group {
			r.Groups = append(r.Groups, worst)
		} else {
			r.Specs = append(r.Specs, worst)
		}
	}
	logs := map[Key]string{}
	for _, group := range r.Groups {
		logs[Key{Variant: group.Variant, Step: group.Step, ID: group.ID}] = group.Log
	}
	for i, test := range r.Specs {
		if test.Troubled() && test.Log == "" { // a JUnit case is explained by its command's output
			r.Specs[i].Log = logs[Key{Variant: test.Variant, Step: test.Step, ID: test.Parent}]
		}
	}
	r.judge(c.first)
	if r.Run.Variant != "" && r.Variants == nil {
		r.Variants = []Variant{summarise(r.Run.Variant, []Result{r})}
	}
	return r
}

// maxTries is how many failed repetitions of a test are kept in its Tries.
const maxTries = 10

// worstAttempt reduces a test's attempts to the worst one, so that a later success hides nothing.
func (t *plannedTest) worstAttempt(now time.Time) Test {
	severity := []Status{Skipped, Passed, Flaky, NotRun, Failed}
	worst := Test{Status: NotRun}
	runs, failures, simulated := 0, 0, t.planned.Simulated
	var tries []Try // of the repetitions of this command
	numbers := slices.Sorted(maps.Keys(t.attempts))
	if own := slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return t.attempts[n].Group }); len(own) > 0 {
		numbers = own
	}
	for i, n := range numbers {
		attempt := t.attempts[n]
		if !slices.Contains(severity, attempt.Status) {
			attempt.Status, attempt.Seconds = Failed, seconds(attempt.Started, now)
			attempt.Message = "the spec was still running when the suite ended"
		}
		switch {
		case attempt.Runs > 0: // it is the sum of another run's attempts
			runs, failures = runs+attempt.Runs, failures+attempt.Failures
		case attempt.Troubled():
			runs, failures = runs+1, failures+1
		case attempt.Status == Passed:
			runs++
		}
		if attempt.Troubled() && attempt.Commands == nil && len(tries) < maxTries {
			tries = append(tries, attempt.AllTries()...)
		}
		simulated = simulated || attempt.Simulated
		// Of two commands in which the test fared alike, the later shows the code as it is now.
		worse := slices.Index(severity, attempt.Status) - slices.Index(severity, worst.Status)
		if i == 0 || worse > 0 || worse == 0 && attempt.Commands != nil {
			worst = attempt
		}
	}
	if runs > 1 {
		worst.Runs, worst.Failures = runs, failures
	}
	if len(tries) > 1 {
		worst.Tries = tries
	}
	if worst.Troubled() {
		worst.Evidence = worst.Evidence.with(t.evidence[worst.Attempt])
	}
	planned := t.planned
	worst.ID, worst.Variant, worst.Step = planned.ID, planned.Variant, planned.Step
	worst.Package, worst.Name = planned.Package, planned.Name
	worst.Suite, worst.Parent, worst.Undivided = planned.Suite, cmp.Or(planned.Parent, worst.Parent), planned.Undivided
	worst.Labels, worst.Owner = append([]string{}, planned.Labels...), planned.Owner
	worst.Location = cmp.Or(worst.Location, planned.Location)
	worst.InJUnit, worst.Simulated = worst.InJUnit || planned.InJUnit, simulated
	return worst
}

func seconds(from, to time.Time) float64 {
	if from.IsZero() {
		return 0
	}
	return float64(max(0, to.Sub(from).Milliseconds())) / 1000
}

func after(t time.Time, seconds float64) time.Time {
	return t.Add(time.Duration(seconds*1000+0.5) * time.Millisecond)
}

package evidence

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// maxFailures is how many failures get evidence. The dump and the logs serve the rest.
const maxFailures = 100

// span is a stretch of time. One that has not ended has no to.
type span struct{ from, to time.Time }

func (s span) overlaps(other span) bool {
	return (s.to.IsZero() || !s.to.Before(other.from)) && (other.to.IsZero() || !other.to.Before(s.from))
}

// reaches reports whether something happened by the span's end: by our clock, which saw it late, or by the API server's.
func (s span) reaches(seen, stamped time.Time) bool { return !seen.After(s.to) || !stamped.After(s.to) }

// failure is a failed test or step.
type failure struct {
	span
	of    events.Evidence // says whose it is
	text  string          // its message and output
	step  string
	setUp time.Time // when the first test began, or else the failure
}

// names reports whether the failure's text has a name as a whole word.
func (f failure) names(name string) bool {
	inName := func(r byte) bool { return r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' }
	for at := 0; len(name) > 2; at++ {
		next := strings.Index(f.text[at:], name)
		if next < 0 {
			break
		}
		at += next
		if end := at + len(name); (at == 0 || !inName(f.text[at-1])) && (end == len(f.text) || !inName(f.text[end])) {
			return true
		}
	}
	return false
}

// task is a failure to explain, or a step that has ended.
type task struct {
	failure *failure
	ended   *stepTests
}

// timeline learns from a run's events when its steps and tests ran, and queues the work that follows.
type timeline struct {
	cluster string
	wake    chan struct{} // closed by end

	mu        sync.Mutex
	open      bool
	queue     []task
	steps     map[string]*stepTests // those that are running
	failures  int
	started   time.Time
	firstTest time.Time
}

func (t *timeline) begin(cluster string) {
	t.cluster, t.wake, t.open, t.steps, t.started = cluster, make(chan struct{}, 1), true, map[string]*stepTests{}, time.Now()
}

// end queues the steps that are still running, and reports whether the timeline was open.
func (t *timeline) end() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.open {
		return false
	}
	for _, step := range t.steps {
		t.push(task{ended: step})
	}
	t.open = false
	close(t.wake)
	return true
}

func (t *timeline) push(next task) {
	t.queue = append(t.queue, next)
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// next waits for work, and returns all that there is. It reports whether more may come.
func (t *timeline) next() (tasks []task, open bool) {
	<-t.wake
	t.mu.Lock()
	defer t.mu.Unlock()
	tasks, t.queue = t.queue, nil
	return tasks, t.open
}

func (t *timeline) add(e events.Event, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	concerns := func(cluster string) bool { return t.open && (cluster == "" || cluster == t.cluster) }
	if e.Step != nil && concerns(e.Step.Cluster) {
		t.addStep(*e.Step, now)
	} else if e.Spec != nil && concerns(e.Spec.Cluster) {
		t.addTest(*e.Spec, now)
	}
}

func (t *timeline) step(name string) *stepTests {
	if t.steps[name] == nil {
		t.steps[name] = &stepTests{name: name, started: t.started, byAttempt: map[attempt]*testRun{}}
	}
	return t.steps[name]
}

func (t *timeline) addStep(e events.Step, now time.Time) {
	step := t.step(e.Name)
	if e.Status == events.Running {
		step.started = now
		return
	}
	if e.Status == events.Failed && !step.explained { // else its tests have the evidence
		of := events.Evidence{Step: e.Name, Cluster: e.Cluster}
		t.explain(failure{span: span{step.started, now}, of: of, text: e.Message, step: e.Name})
	}
	delete(t.steps, e.Name)
	t.push(task{ended: step})
}

func (t *timeline) addTest(e events.Test, now time.Time) {
	step := t.step(e.Step)
	test := step.add(e, now)
	if t.firstTest.IsZero() || test.from.Before(t.firstTest) {
		t.firstTest = test.from
	}
	if e.Troubled() && !e.Group && !test.explained {
		test.explained, step.explained = true, true
		of := events.Evidence{Test: &test.key, Attempt: e.Attempt}
		t.explain(failure{span: test.span, of: of, text: e.Message + "\n" + e.Output, step: e.Step})
	}
}

func (t *timeline) explain(f failure) {
	if t.failures < maxFailures {
		t.failures++
		f.setUp = cmp.Or(t.firstTest, f.from)
		t.push(task{failure: &f})
	}
}

// stepTests are the tests of one step.
type stepTests struct {
	name      string
	started   time.Time
	explained bool // one of its tests has failed
	tests     []*testRun
	byAttempt map[attempt]*testRun
}

type attempt struct {
	id, pkg string
	n       int
}

// testRun is one run of a test.
type testRun struct {
	span
	key       events.Key
	name      string
	parent    *testRun
	tries     int
	explained bool
	skipped   bool
	// parallel says that a test which is neither a part of it nor its parent ran at the same time.
	parallel bool
}

func (s *stepTests) add(e events.Test, now time.Time) *testRun {
	id := attempt{e.ID, e.Package, e.Attempt}
	test := s.byAttempt[id]
	if test == nil {
		test = &testRun{key: e.Key(), name: e.Name, parent: s.byAttempt[attempt{e.Parent, e.Package, e.Attempt}]}
		test.parent = cmp.Or(test.parent, s.byAttempt[attempt{e.Parent, "", e.Attempt}]) // a command has no package
		s.byAttempt[id], s.tests = test, append(s.tests, test)
	}
	retried := len(e.Tries) > test.tries && !test.to.IsZero()
	test.tries = len(e.Tries)
	if retried { // the event still has the times of the first try
		retry := *test
		retry.span = span{now.Add(-time.Duration(e.Tries[len(e.Tries)-1].Seconds * float64(time.Second))), now}
		s.tests = append(s.tests, &retry)
	}
	test.from = cmp.Or(e.Started, test.from, s.started)
	switch {
	case e.Status == events.Running, retried:
	case e.Status == events.Skipped || e.Status == events.NotRun:
		test.span, test.skipped = span{s.started, s.started}, true
	case e.Started.IsZero() || test.parent != nil && e.Started.Equal(test.parent.from):
		test.to = now // of a JUnit case, only the time of its command is known
	default:
		// Go gives a test's time in hundredths of a second.
		test.to = e.Started.Add(time.Duration((e.Seconds + 0.01) * float64(time.Second)))
	}
	return test
}

// includes reports whether other is the test or a part of it.
func (t *testRun) includes(other *testRun) bool {
	return t == other || other.parent == t || t.parent != nil && t.parent == other.parent && strings.HasPrefix(other.name, t.name+"/")
}

// markParallel finds the tests that ran side by side, once all have ended.
func (s *stepTests) markParallel() {
	const precision = 20 * time.Millisecond // of the times that testers give
	slices.SortStableFunc(s.tests, func(a, b *testRun) int { return a.from.Compare(b.from) })
	var running []*testRun
	for _, test := range s.tests {
		if test.parent != nil && test.from.Equal(test.parent.from) {
			continue
		}
		running = slices.DeleteFunc(running, func(other *testRun) bool { return !other.overlaps(span{from: test.from.Add(precision)}) })
		for _, other := range running {
			if !other.includes(test) && !test.includes(other) {
				test.parallel, other.parallel = true, true
			}
		}
		running = append(running, test)
	}
}

// makers returns the tests to which a namespace with this life may belong: those that ran beside others when it was made.
// If it was deleted, as a test does at its end, it is the one that ended nearest to that.
// It returns none for a namespace that all may use: one that no test made, or a test that ran alone.
func (s *stepTests) makers(life span) (makers []*testRun) {
	if life.from.Before(s.started) {
		return nil
	}
	for _, test := range s.tests {
		if test.parallel && test.overlaps(span{life.from, life.from}) {
			makers = append(makers, test)
		}
	}
	candidates := slices.Clone(makers)
	makers = slices.DeleteFunc(makers, func(test *testRun) bool {
		return slices.ContainsFunc(candidates, func(part *testRun) bool { return part != test && test.includes(part) })
	})
	if len(makers) > 1 && !life.to.IsZero() {
		nearer := func(a, b *testRun) int { return cmp.Compare(a.to.Sub(life.to).Abs(), b.to.Sub(life.to).Abs()) }
		makers = []*testRun{slices.MinFunc(makers, nearer)}
	}
	return makers
}

// mayOwn reports whether the test is one of makers, or a part of one.
func (t *testRun) mayOwn(makers []*testRun) bool {
	return slices.ContainsFunc(makers, func(maker *testRun) bool { return maker.includes(t) })
}

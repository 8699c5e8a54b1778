package tester

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// outcome is what a step's rounds add up to. A test whose parts stand for it is not counted.
type outcome struct {
	problems     []error
	seen, failed map[string]bool // by ID
	passed       int
	flaked       bool
	unfinished   []string // the tests that were running when their tester ended
	unheard      []string // those without a result
	// lastFailure is the message of a planned test that failed.
	lastFailure string
	// shown holds the last event of each test, by its title.
	shown map[string][]events.Test
}

func newOutcome() outcome {
	return outcome{seen: map[string]bool{}, failed: map[string]bool{}, shown: map[string][]events.Test{}}
}

func (o *outcome) add(f *testTree) {
	root := f.states[0].shown
	o.shown[f.title] = append(o.shown[f.title], root)
	if root.Status == events.Failed {
		o.lastFailure = root.Message
	}
	for _, rec := range f.states {
		test := rec.shown
		if test.Group {
			continue
		}
		o.seen[test.ID] = true
		switch test.Status {
		case events.Failed:
			o.failed[test.ID] = true
			if rec.cutShort {
				o.unfinished = append(o.unfinished, test.Name)
			}
		case events.NotRun:
			if test.Cluster != "" {
				o.unheard = append(o.unheard, test.Name)
			}
		case events.Passed, events.Flaky:
			o.passed, o.flaked = o.passed+1, o.flaked || test.Status == events.Flaky
		}
	}
}

func (r *stepRun) verdict(ctx context.Context) error {
	problems := slices.Clone(r.problems[:min(len(r.problems), driver.MaxListed)])
	slices.Sort(r.unfinished)
	slices.Sort(r.unheard)
	if ctx.Err() != nil {
		stopped := context.Cause(ctx)
		if len(r.unfinished) > 0 {
			stopped = fmt.Errorf("%w, while running:\n  %s", stopped, driver.Abridge(r.unfinished, 5*driver.MaxListed, "\n  "))
		} else if len(r.unheard) > 0 {
			stopped = fmt.Errorf("%w; the suite did not say what was running, and these have no result:\n  %s",
				stopped, driver.Abridge(r.unheard, driver.MaxListed, "\n  "))
		}
		if len(problems) > 0 {
			stopped = fmt.Errorf("%w\n%s", stopped, errors.Join(problems...).Error()) // as text, to shed their class
		}
		return stopped
	}
	switch {
	case r.step.Command != nil && r.lastFailure != "":
		problems = append(problems, errors.New(r.lastFailure))
	case len(r.failed) > 0:
		problems = append(problems, fmt.Errorf("%d of %s failed", len(r.failed), driver.Count(len(r.seen), "test")))
	case len(problems) > 0:
	case len(r.unheard) > 0:
		problems = append(problems, fmt.Errorf("%d of %s have no result", len(r.unheard), driver.Count(len(r.seen), "test")))
	case r.passed == 0:
		return driver.Failuref("%w: all %d planned tests were skipped", ErrNoneRan, len(r.seen))
	}
	class := events.TestFailure
	for _, candidate := range []events.Class{events.Usage, events.Infrastructure, events.TimedOut} {
		if slices.ContainsFunc(r.problems, func(err error) bool { return events.ClassOf(err, events.TestFailure) == candidate }) {
			class = candidate
		}
	}
	return events.Classify(class, errors.Join(problems...))
}

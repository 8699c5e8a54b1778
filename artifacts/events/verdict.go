package events

import (
	"cmp"
	"fmt"
)

// judge sets the verdict: the highest class among all failures. A run with no
// other fault must still have finished, and have run what it planned.
func (r *Result) judge(first Class) {
	worst := first
	raise := func(c Class) {
		if c.rank() == 0 {
			c = Infrastructure
		}
		if c.rank() > worst.rank() {
			worst = c
		}
	}
	if !r.Finished {
		r.Problems = append(r.Problems, Problem{Class: Infrastructure, Message: "the run did not finish"})
	}
	signal := 0
	for _, problem := range r.Problems {
		raise(problem.Class)
		signal = cmp.Or(signal, problem.Signal)
	}
	for _, step := range r.Steps {
		if step.Status == Failed {
			raise(step.Class)
		}
	}
	if r.Count(Failed) > 0 {
		raise(TestFailure)
	}
	if gap := r.gap(); worst == "" && gap != "" {
		r.Problems = append(r.Problems, Problem{Class: TestFailure, Message: gap})
		raise(TestFailure)
	}
	r.Verdict, r.ExitCode = VerdictPassed, 0
	if worst != "" {
		r.Verdict, r.ExitCode = string(worst), worst.ExitCode(signal)
	}
}

// gap says how the specs fall short of a pass although none failed.
func (r *Result) gap() string {
	switch missing := r.Count(NotRun); {
	case missing > 0:
		return fmt.Sprintf("%d of %d planned specs have no result", missing, len(r.Specs))
	case !r.Run.Tests || r.Count(Passed)+r.Count(Flaky) > 0:
		return ""
	case len(r.Specs) > 0:
		return fmt.Sprintf("no test ran: all %d planned specs were skipped", len(r.Specs))
	default:
		return "no test ran"
	}
}

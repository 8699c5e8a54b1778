package tester

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// stepRun is one call of Plan.Run.
type stepRun struct {
	RunOptions
	plan     *Plan
	step     *plannedStep
	programs catalog // those with tests to run; Unit.Tester indexes it
	clusters []*watchedTarget
	output   sync.Mutex // guards Output

	mu sync.Mutex
	outcome
}

// Run runs a step and emits each test's start and end. If ctx ends first, the error wraps its cause and has no class.
func (p *Plan) Run(ctx context.Context, step string, options RunOptions) error {
	s, err := p.step(step)
	if err != nil || !s.hasTests() {
		return err
	}
	if len(options.Targets) == 0 {
		return errors.New("no cluster to run the tests on")
	}
	err = p.listLate(ctx, s, options)
	if p.Announce(options.Dir); err != nil || !s.hasTests() {
		return cmp.Or(err, p.Empty())
	}
	s.begun = true
	if p.reports == nil {
		p.reports = &junit.Dir{
			Root: options.Dir.Path(), Scratch: p.options.WorkDir, Notice: func(text string) { options.noticef("%s", text) },
		}
	}
	r := &stepRun{RunOptions: options, plan: p, step: s, outcome: newOutcome()}
	r.programs = slices.DeleteFunc(slices.Clone(s.programs), func(prog *program) bool { return len(prog.units) == 0 })
	for _, target := range options.Targets {
		c := watchTarget(ctx, target)
		defer c.release()
		r.clusters = append(r.clusters, c)
	}
	r.noteWholes()
	if s.Command != nil { // which reads its reports itself
		r.repeat(ctx)
	} else {
		files, err := p.reports.Watch(func() { r.repeat(ctx) })
		r.report(events.Classify(events.Infrastructure, errors.Join(err, r.countOnce(files), r.mergeCoverage())))
	}
	return r.verdict(ctx)
}

func (r *stepRun) repeat(ctx context.Context) {
	for attempt := 0; r.another(attempt, len(r.failed) > 0 || r.flaked) && ctx.Err() == nil && len(r.problems) == 0; attempt++ {
		if attempt > 0 && r.passed+len(r.failed) == 0 {
			break // every test skips itself
		}
		newRound(r, attempt).complete(ctx)
	}
}

// procs returns how many processes share a batch of the program.
func (r *stepRun) procs(prog *program) int {
	if prog.listing.DefaultProcs == 0 {
		return 1
	}
	return max(1, cmp.Or(r.Parallel, prog.listing.DefaultProcs))
}

// lanes returns how many batches run at once on a cluster.
func (r *stepRun) lanes(c *watchedTarget) int {
	if c.NoAPI && c.Node == nil && r.Fresh == nil && len(r.clusters) == 1 {
		return min(len(r.programs), runtime.GOMAXPROCS(0)) // as go test has it
	}
	return 1
}

// needsAlone reports whether a unit must have its cluster to itself. On one cluster, a tester may see to that.
func (r *stepRun) needsAlone(prog *program, unit spread.Unit) bool {
	return r.procs(prog) == 1 || slices.ContainsFunc(unit.Tests, func(i int) bool {
		test := prog.listing.Tests[i]
		return test.Serial && (!test.HeldBack || len(r.clusters) > 1)
	})
}

// noteWholes says where tests that must stay together leave clusters or processes idle.
func (r *stepRun) noteWholes() {
	units, tests := 0, 0
	for _, prog := range r.programs {
		units, tests = units+len(prog.units), tests+len(testsOf(prog.units))
		if r.procs(prog) == 1 || prog.listing.CoarseGroups == "" {
			continue
		}
		serial := slices.DeleteFunc(slices.Clone(prog.units), func(unit spread.Unit) bool { return !r.needsAlone(prog, unit) })
		if held := slices.DeleteFunc(testsOf(serial), func(i int) bool { return prog.listing.Tests[i].Serial }); len(held) > 0 {
			r.noticef("the serial pass takes %s more, for sharing a container with a Serial one: %s",
				driver.Count(len(held), "test"), prog.listing.CoarseGroups)
		}
	}
	if units < len(r.clusters) && units < tests {
		r.noticef("the %d tests keep only %s busy: %s", tests, driver.Count(units, "cluster"), r.programs.whyWhole())
	}
}

func (r *stepRun) args() testflag.Args { return testflag.Parse(r.step.Suite.Args) }

// report records a problem that is no test's, once.
func (r *stepRun) report(err error) {
	if joined, ok := any(err).(interface{ Unwrap() []error }); ok { // only the outermost, which has no class of its own
		for _, one := range joined.Unwrap() {
			r.report(one)
		}
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && !slices.ContainsFunc(r.problems, func(seen error) bool { return seen.Error() == err.Error() }) {
		r.problems = append(r.problems, err)
	}
}

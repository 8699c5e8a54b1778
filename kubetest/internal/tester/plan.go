package tester

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// Plan is the tests that a job must account for. Its steps run one at a time.
type Plan struct {
	options PlanOptions
	steps   []*plannedStep
	shard   *events.Shard
	notices []string // not yet announced
	asked   asked

	reports *junit.Dir
	batches atomic.Int64
	// rootTaken says that some suite has had the run directory itself for its files.
	rootTaken atomic.Bool
	// tenants holds, by cluster, what ran on it last.
	tenants sync.Map
}

// plannedStep is a Step with its testers.
type plannedStep struct {
	Step
	programs []*program
	begun    bool
	withheld bool
	envtest  atomic.Bool
	leftOut  string // the test files that lack a build tag
	profiles string // the directory of its coverage profiles
	coverDir string // what a relative -test.coverprofile is relative to; empty is the working directory
}

// program is a tester in its step.
type program struct {
	driver.Tester
	step *plannedStep
	// unlisted is why it waits for a cluster.
	unlisted error

	listing driver.Listing
	tests   []events.Test // who each test of the listing is
	units   []spread.Unit // those that this shard runs
	// whole says that the units are exactly what the tester's own filter selected.
	whole     bool
	announced bool
	// start is how long listing took, which is about what any start costs.
	start time.Duration
}

// NewPlan compiles and lists the steps, without a cluster, and keeps the shard's part of the selection.
func NewPlan(ctx context.Context, steps []Step, options PlanOptions) (*Plan, error) {
	problems := options.Selection.Check()
	if slices.ContainsFunc(problems, func(err error) bool { return !errors.Is(err, ErrMisread) }) {
		return nil, errors.Join(problems...)
	}
	p := &Plan{options: options, asked: asked{found: map[int]bool{}}}
	var all []*program
	for _, given := range steps {
		s := &plannedStep{Step: given}
		p.steps = append(p.steps, s)
		if s.Env == nil {
			s.Env = os.Environ()
		}
		if s.CompileEnv == nil {
			s.CompileEnv = s.Env
		}
		if s.Later == nil {
			if err := p.loadPrograms(ctx, s); err != nil {
				return nil, err
			}
		}
		all = append(all, s.programs...)
	}
	listed, err := p.list(ctx, all, func(s *plannedStep) driver.Environment {
		return driver.Environment{Env: s.Env, Variables: s.Variables, Output: options.Output}
	})
	if err == nil {
		err = p.choose(listed)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) loadPrograms(ctx context.Context, s *plannedStep) error {
	testers, err := p.load(ctx, s)
	for _, tester := range testers {
		s.programs = append(s.programs, &program{Tester: tester, step: s, unlisted: driver.ErrNeedsCluster})
	}
	return err
}

// list lists the programs side by side, and returns those that did not ask for a cluster.
func (p *Plan) list(ctx context.Context, programs []*program, environment func(*plannedStep) driver.Environment) (catalog, error) {
	var (
		listing  errgroup.Group
		problems = make([]error, len(programs))
		output   sync.Mutex
	)
	listing.SetLimit(runtime.GOMAXPROCS(0))
	for i, prog := range programs {
		listing.Go(func() error {
			env, began := environment(prog.step), time.Now()
			env.Output = lockedWriter{&output, env.Output}
			listed, err := prog.List(ctx, p.filter(prog.step), env)
			if errors.Is(err, driver.ErrNeedsCluster) {
				prog.unlisted = err
				return nil
			}
			prog.listing, prog.unlisted, prog.start, problems[i] = listed, nil, time.Since(began), err
			prog.identify()
			return nil
		})
	}
	_ = listing.Wait()
	return slices.DeleteFunc(slices.Clone(programs), func(prog *program) bool { return prog.unlisted != nil }), errors.Join(problems...)
}

func (p *Plan) filter(s *plannedStep) driver.Filter {
	if s.Command != nil {
		return p.options.Selection.filter()
	}
	selection := p.options.Selection.within(s.Suite)
	filter := selection.filter()
	if len(selection.Check()) == 0 && (!selection.byName() || len(filter.Focus)+len(filter.Skip)+len(filter.Labels) > 0) {
		return filter
	}
	// A suite that gets no filter may apply one of its own, as upstream's does. A misread pattern is held against every name.
	return driver.Filter{Focus: []string{"."}}
}

// listLate lists what a step could not list without a cluster.
func (p *Plan) listLate(ctx context.Context, s *plannedStep, options RunOptions) (err error) {
	if later := s.Later; later != nil {
		if s.Suite, err = later(ctx); err != nil {
			return err
		}
		if err := p.loadPrograms(ctx, s); err != nil {
			return err
		}
		s.Later = nil
	}
	waiting := slices.DeleteFunc(slices.Clone(s.programs), func(prog *program) bool { return prog.unlisted == nil })
	if len(waiting) == 0 {
		return nil
	}
	listed, err := p.list(ctx, waiting, func(*plannedStep) driver.Environment { return options.Targets[0].environment(options.Output) })
	if err != nil {
		return err
	}
	return p.choose(listed)
}

func (p *Plan) programs() (all []*program) {
	for _, s := range p.steps {
		all = append(all, s.programs...)
	}
	return all
}

func (s *plannedStep) waits() bool {
	return s.Later != nil || slices.ContainsFunc(s.programs, func(prog *program) bool { return prog.unlisted != nil })
}

func (p *Plan) complete() bool { return !slices.ContainsFunc(p.steps, (*plannedStep).waits) }

// Unlisted returns why some tests are known only once there is a cluster, or nil.
func (p *Plan) Unlisted() error {
	var reasons []error
	for _, prog := range p.programs() {
		reasons = append(reasons, prog.unlisted)
	}
	return errors.Join(reasons...)
}

// Tests returns the planned tests that are known so far.
func (p *Plan) Tests() (tests []events.Test) {
	for _, prog := range p.programs() {
		tests = append(tests, prog.planned()...)
	}
	return tests
}

func (prog *program) planned() []events.Test {
	tests := []events.Test{}
	for _, i := range testsOf(prog.units) {
		tests = append(tests, prog.tests[i])
	}
	return tests
}

// Announce emits the plans and notices that it has not emitted yet.
func (p *Plan) Announce(sink events.Sink) {
	for _, prog := range p.programs() {
		if prog.unlisted == nil && !prog.announced && !prog.step.withheld && (len(prog.units) > 0 || p.shard != nil) {
			prog.announced = true
			sink.Emit(events.Event{Plan: &events.Plan{Suite: prog.listing.Description, Specs: prog.planned(), Shard: p.shard}})
		}
	}
	for _, notice := range p.notices {
		sink.Emit(events.Event{Notice: notice})
	}
	p.notices = nil
}

// Empty returns an ErrNoneRan if this shard has nothing to run.
func (p *Plan) Empty() error {
	if p.shard == nil || slices.ContainsFunc(p.steps, (*plannedStep).hasTests) {
		return nil
	}
	return driver.Failuref("%w: shard %d/%d is empty, since the %d selected tests do not divide that far; use fewer shards",
		ErrNoneRan, p.shard.Index, p.shard.Count, p.shard.Total)
}

func (s *plannedStep) hasTests() bool {
	return s.waits() || slices.ContainsFunc(s.programs, func(prog *program) bool { return len(prog.units) > 0 })
}

// Has reports whether a step has anything to run, or may have.
func (p *Plan) Has(step string) bool {
	s, err := p.step(step)
	return err == nil && s.hasTests()
}

// UsesEnvtest reports whether a test binary of the step can start a control plane of its own.
func (p *Plan) UsesEnvtest(step string) bool {
	s, err := p.step(step)
	return err == nil && s.envtest.Load()
}

func (p *Plan) step(name string) (*plannedStep, error) {
	if at := slices.IndexFunc(p.steps, func(s *plannedStep) bool { return s.Name == name }); at >= 0 {
		return p.steps[at], nil
	}
	return nil, fmt.Errorf("the plan has no step %q", name)
}

// Abandon reports every test of the steps that have not begun as not run, for a reason.
func (p *Plan) Abandon(sink events.Sink, why string) {
	p.Withhold("")
	p.Announce(sink)
	for _, prog := range p.programs() {
		for _, test := range prog.planned() {
			test.Status, test.Message = events.NotRun, why
			if !prog.step.begun {
				sink.Emit(events.Event{Spec: &test})
			}
		}
	}
}

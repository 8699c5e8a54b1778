package tester

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// ErrNoneRan is a run whose only fault is that no spec ran.
var ErrNoneRan = errors.New("no test ran")

// RunDir is the run directory.
type RunDir interface {
	Emit(events.Event)
	Path() string
	// Log creates a log file, whose name may have a directory.
	Log(name string) (w io.WriteCloser, relativePath string, err error)
}

// Target is a cluster to test.
type Target struct {
	Name, Kubeconfig string
	Env              []string        // the tester's whole environment
	Kubectl          string          // may be empty
	Control          control.Handler // answers a suite's requests; may be nil
	// Dead, if not nil, yields or is closed when the cluster has died.
	Dead <-chan error
	// Probe, if not nil, is asked after a failure whether the cluster is alive.
	Probe func(context.Context) error
}

// RunOptions says how to run tests.
type RunOptions struct {
	Targets      []Target
	Parallel     int // processes on each cluster; 0 is the suite's default
	Retries      int // further attempts at a spec that fails
	Repeat       int // how often each spec runs; with UntilItFails, 0 is without end
	UntilItFails bool
	Grace        time.Duration // from the SIGINT to the kill

	Dir    RunDir
	Output io.Writer // the step's log
}

// another reports whether to begin the repetition numbered attempt, from 0.
func (o RunOptions) another(attempt int, failed bool) bool {
	if o.UntilItFails {
		return !failed && (o.Repeat == 0 || attempt < o.Repeat)
	}
	return attempt < max(1, o.Repeat)
}

func (o RunOptions) noticef(format string, args ...any) {
	o.Dir.Emit(events.Event{Notice: fmt.Sprintf(format, args...)})
}

// run is one call of Suite.Run.
type run struct {
	RunOptions
	suite    *Suite
	plan     *Plan
	index    titleIndex
	clusters []*cluster

	mu         sync.Mutex
	problems   []error
	failed     map[string]bool // by spec ID
	passed     int
	flaked     bool
	unfinished []string       // the specs that were running when the context ended
	unheard    []string       // those of which a killed suite said nothing
	losses     map[string]int // by unit ID: the clusters that died under it
	output     sync.Mutex     // guards Output
}

// Run runs the plan and emits each spec's start and end. If ctx ends first, the
// error wraps its cause and has no class.
func (s *Suite) Run(ctx context.Context, plan *Plan, options RunOptions) error {
	if len(plan.units) == 0 {
		return nil
	}
	if len(options.Targets) == 0 {
		return errors.New("no cluster to run the suite on")
	}
	r := &run{RunOptions: options, suite: s, plan: plan, index: indexTitles(plan.listing), failed: map[string]bool{}, losses: map[string]int{}}
	r.Parallel = r.procs()
	for _, target := range options.Targets {
		c := watchCluster(ctx, target)
		defer c.release()
		r.clusters = append(r.clusters, c)
	}
	r.noteWholes()
	watch, err := watchReports(options)
	if err != nil {
		return err
	}
	for attempt := 0; r.another(attempt, len(r.failed) > 0 || r.flaked) && ctx.Err() == nil && len(r.problems) == 0; attempt++ {
		if attempt > 0 && r.passed+len(r.failed) == 0 {
			break // every spec skips itself
		}
		r.round(ctx, attempt)
	}
	// A report that the user asked for stays where it is.
	if args := s.source.Args; plan.listing.upstream() && !hasFlag(args, "report-dir") && !hasFlag(args, "ginkgo.junit-report") {
		err = watch.collectUpstream()
	} else {
		_, err = watch.collect(nil)
	}
	r.report(err)
	return r.verdict(ctx)
}

func (r *run) procs() int {
	procs := r.Parallel
	if procs <= 0 && r.suite.source.IsBuiltin() {
		procs = builtinProcs
	}
	if procs > 1 && r.suite.cli == "" && r.plan.listing.report.Config.GracePeriod == nil {
		r.noticef("running one spec at a time: the suite's Ginkgo is older than 2.3; put its own ginkgo CLI beside the binary")
		return 1
	}
	return max(1, procs)
}

// noteWholes says where specs that must stay together leave clusters or processes idle.
func (r *run) noteWholes() {
	plan := r.plan
	if len(plan.units) < len(r.clusters) && len(plan.units) < len(plan.Specs) {
		r.noticef("the %d specs keep only %s busy: %s", len(plan.Specs), count(len(plan.units), "cluster"), plan.listing.whyWhole())
	}
	if r.Parallel == 1 || !plan.listing.hidesOrdered() {
		return
	}
	serial := slices.DeleteFunc(r.queued(), func(unit spread.Unit) bool { return !unit.Serial })
	held := slices.DeleteFunc(specsOf(serial), func(i int) bool { return plan.listing.specs[i].tagged("Serial") })
	if len(held) > 0 {
		r.noticef("the serial pass takes %s more, for sharing a container with a Serial one: %s", count(len(held), "spec"), plan.listing.whyWhole())
	}
}

// round runs every spec once.
func (r *run) round(ctx context.Context, attempt int) {
	alive := slices.DeleteFunc(slices.Clone(r.clusters), func(c *cluster) bool { return c.retired })
	queue := spread.NewQueue(r.queued(), spread.Capacity{Clusters: len(alive), Procs: r.Parallel, Bytes: r.batchBytes(), StartMillis: r.plan.startMillis})
	defer context.AfterFunc(ctx, queue.Stop)()
	var working sync.WaitGroup
	for _, c := range alive {
		working.Go(func() { r.work(ctx, c, queue, attempt) })
	}
	working.Wait()
	for _, c := range alive {
		if err := c.death(); err != nil && !c.retired {
			c.retired = true
			r.noticef("%v; it was idle", err)
		}
	}

	why := "the run stopped at the first failure"
	if ctx.Err() != nil {
		why = context.Cause(ctx).Error()
	} else if !slices.ContainsFunc(r.clusters, func(c *cluster) bool { return !c.retired }) {
		why = "no cluster was left to run it"
		for _, c := range r.clusters {
			r.report(events.Classify(events.Infrastructure, c.death()))
		}
	}
	for _, i := range specsOf(queue.Left()) {
		spec := r.plan.listing.specs[i]
		r.Dir.Emit(events.Event{Spec: &events.Test{ID: spec.id, Name: spec.name, Labels: spec.labels, Attempt: attempt, Status: events.NotRun, Message: why}})
	}
}

// queued returns the units. On one cluster, Ginkgo itself holds back the specs
// that it knows to be Serial; those that are only tagged so need a pass of their own.
func (r *run) queued() []spread.Unit {
	units := slices.Clone(r.plan.units)
	for i, unit := range units {
		if len(r.clusters) == 1 {
			units[i].Serial = slices.ContainsFunc(unit.Specs, func(i int) bool {
				spec := r.plan.listing.specs[i]
				return spec.tagged("Serial") && !r.plan.listing.decoratedSerial(spec)
			})
		}
	}
	return units
}

func (r *run) batchBytes() int {
	if r.plan.whole && len(r.clusters) == 1 && (r.Parallel == 1 || !slices.ContainsFunc(r.queued(), func(u spread.Unit) bool { return u.Serial })) {
		return 1 << 40 // one invocation, with the user's own filters
	}
	return ginkgo.MaxFocus
}

// work runs batches on one cluster, until none is left or it dies.
func (r *run) work(ctx context.Context, c *cluster, queue *spread.Queue, attempt int) {
	for batch := queue.Draw(); batch != nil; batch = queue.Draw() {
		unfinished := batch
		if c.ctx.Err() == nil {
			unfinished = r.invoke(ctx, c, batch, attempt)
		}
		if ctx.Err() != nil || r.failsFast() {
			queue.Stop()
		}
		if c.death() != nil {
			c.retired = true
			if queue.Retire() > 0 {
				r.noticef("%v; its %s moved to the other clusters", c.death(), count(len(specsOf(unfinished)), "unfinished spec"))
			}
		}
		queue.Done(unfinished)
		if c.retired {
			return
		}
	}
}

func (r *run) failsFast() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return hasFlag(r.suite.source.Args, "ginkgo.fail-fast") && len(r.failed)+len(r.problems) > 0
}

// report records a problem that is no spec's, once.
func (r *run) report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && !slices.ContainsFunc(r.problems, func(seen error) bool { return seen.Error() == err.Error() }) {
		r.problems = append(r.problems, err)
	}
}

func (r *run) verdict(ctx context.Context) error {
	problems := r.problems[:min(len(r.problems), maxListed)]
	if ctx.Err() != nil {
		stopped := context.Cause(ctx)
		if len(r.unfinished) > 0 {
			stopped = fmt.Errorf("%w, while running:\n  %s", stopped, abridge(r.unfinished, 5*maxListed, "\n  "))
		}
		if len(r.unfinished) == 0 && len(r.unheard) > 0 {
			stopped = fmt.Errorf("%w; the suite did not say what was running, and these have no result:\n  %s", stopped, abridge(r.unheard, maxListed, "\n  "))
		}
		if len(problems) > 0 {
			stopped = fmt.Errorf("%w\n%s", stopped, errors.Join(problems...).Error()) // as text, to shed their class
		}
		return stopped
	}
	if len(r.failed) > 0 {
		problems = append(problems, fmt.Errorf("%d of %s failed", len(r.failed), count(len(r.plan.Specs), "spec")))
	}
	if len(problems) == 0 && r.passed == 0 {
		return failuref("%w: all %d planned specs were skipped", ErrNoneRan, len(r.plan.Specs))
	}
	class := events.TestFailure
	for _, candidate := range []events.Class{events.Infrastructure, events.TimedOut} {
		if slices.ContainsFunc(r.problems, func(err error) bool { return events.ClassOf(err, events.TestFailure) == candidate }) {
			class = candidate
		}
	}
	return events.Classify(class, errors.Join(problems...))
}

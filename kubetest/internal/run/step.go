package run

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// teardownGrace caps the grace period of a teardown step that is over its budget.
	teardownGrace = 5 * time.Second
	// returnTime is how long a cancelled call may take to return once its processes are dead.
	returnTime = 20 * time.Second
)

// errStuck is a call that outlived its cancellation.
var errStuck = errors.New("the call ignores cancellation and still runs")

// task is a step in progress.
type task struct {
	Step
	cluster *cluster // nil if the step is not about one
	host    deployers.Host
}

// deployer returns the deployer of the task's cluster.
func (t task) deployer() deployers.Deployer { return t.cluster.deployer.New(t.host) }

// wanted reports whether a planned step applies to the run as it has turned out.
func (e *execution) wanted(s Step) bool {
	c := e.cluster(s.Cluster)
	switch s.Action {
	case installAddons:
		return len(e.missingAddons(c)) > 0
	case dumpLogs:
		return c.touchable() && (s.Subject != "" || e.wantsDump(c))
	case down:
		return c.touchable() && c.fate == removed
	case listResources:
		return c.entry != nil && !c.lease.isLost() && (s.Subject == listBefore || c.resources[listBefore] != nil)
	case diffResources:
		return c.resources[listBefore] != nil && c.resources[listAfter] != nil
	case runScript:
		return e.wantsScript(s.Script, c)
	case save, publish:
		return !e.failed.Load()
	default:
		return true
	}
}

func (e *execution) action(a Action) func(context.Context, task) error {
	return map[Action]func(context.Context, task) error{
		checkBucket: e.checkBucket, build: e.build, stage: e.stage, extract: e.extract, selectSpecs: e.selectSpecs,
		prepare: e.prepare, removePrevious: e.removePrevious, up: e.up, attach: e.attach, checkUp: e.checkUp,
		enterTree: e.enterTree, checkTimeout: e.checkTimeout,
		installAddons: e.installAddons, runSuite: e.runSuite, runScript: e.runScript,
		listResources: e.listResources, diffResources: e.diffResources,
		dumpLogs: e.dumpLogs, down: e.down, save: e.save, publish: e.publish, upload: e.upload,
	}[a]
}

// runStep runs one step within its budget, with a log of its own, and records how it ended.
func (e *execution) runStep(ctx context.Context, s Step) error {
	t := task{Step: s, cluster: e.cluster(s.Cluster)}
	if s.Action == dumpLogs && e.Clusters.Replace && !t.cluster.usable && e.Up {
		t.Name += " (--up failed)"
	}
	event := e.stepEvent(t.Step, events.Running)
	log, closeLog := e.openLog(&event)
	t.host = e.host(event, log)
	e.book.Emit(events.Event{Step: new(event)})

	ctx, grace, cancel := e.limit(ctx, s)
	defer cancel()
	err := e.bounded(ctx, grace, func() error { return e.action(s.Action)(ctx, t) })
	closeLog()

	event.Status = events.Passed
	if errors.Is(err, errExcused) {
		event.Status, event.Message = events.Skipped, err.Error()
	} else if err != nil {
		e.failed.Store(true)
		event.Status, event.Class, event.Message = events.Failed, events.ClassOf(err, events.Infrastructure), err.Error()
		event.NoneRan = errors.Is(err, tester.ErrNoneRan)
		if cause := context.Cause(ctx); cause != nil {
			event.Class = events.ClassOf(cause, events.Infrastructure)
			if !errors.Is(err, cause) {
				event.Message = fmt.Sprintf("%v: %v", cause, err)
			}
		}
		if s.Action == down {
			event.Class = events.Leaked
		}
	}
	if errors.Is(err, errStuck) {
		e.unfinished.Store(true)
		if s.Action == up || s.Action == installAddons || s.Action == down {
			t.cluster.stuck = true
		}
	}
	e.book.Emit(events.Event{Step: &event})
	e.writeReports()
	return err
}

func (e *execution) stepEvent(s Step, status events.Status) events.Step {
	event := events.Step{Name: s.Name, Status: status}
	if len(e.clusters) > 1 {
		event.Cluster = s.Cluster
	}
	return event
}

// limit gives a step its budget, and its commands their grace period.
func (e *execution) limit(ctx context.Context, s Step) (_ context.Context, grace time.Duration, cancel func()) {
	grace = min(e.Budgets.Grace, teardownGrace)
	budget, flag, class := e.Budgets.Down, "--down-timeout", events.Infrastructure
	switch {
	case s.Action == up || s.Action == attach || s.Action == installAddons || s.Action == removePrevious || s.Action == prepare:
		grace, budget, flag, class = e.Budgets.Grace, e.Budgets.Up, "--up-timeout", events.TimedOut
	case s.Action == dumpLogs:
		budget, flag = e.Budgets.Dump, "--dump-timeout"
		if e.Budgets.DumpAfterSignal > 0 {
			grace = 0
		}
	case s.Action == listResources:
		budget, flag = e.Budgets.Dump, "--dump-timeout"
	case s.Action == checkBucket || s.Action == upload || s.Action == save || s.Action == publish:
		budget, flag = e.Budgets.Upload, "--upload-timeout"
	case s.Action == down || s.Action == runScript && s.Script.When >= BeforeDown:
	default:
		return ctx, e.Budgets.Grace, func() {}
	}
	scope := e.scope(grace)
	if s.Action == down {
		scope.Kill = nil
	}
	// The run's own deadline is the clock's to announce.
	timed, stop := context.WithCancelCause(proc.WithScope(ctx, scope))
	timer := time.AfterFunc(budget, func() {
		stop(events.Classify(class, fmt.Errorf("%s did not finish within %s (%v)", s.Name, flag, budget)))
	})
	return timed, grace, func() {
		timer.Stop()
		stop(nil)
	}
}

func (e *execution) scope(grace time.Duration) proc.Scope {
	return proc.Scope{Tag: e.journal.ID, Grace: grace, Kill: e.hurry}
}

// bounded calls do, and gives up on it if it panics or outlives ctx by too long.
func (e *execution) bounded(ctx context.Context, grace time.Duration, do func() error) error {
	returned := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				returned <- fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		returned <- do()
	}()
	select {
	case err := <-returned:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-returned:
		return err
	case <-time.After(grace + returnTime):
		return errStuck
	}
}

package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/signals"
	"github.com/kubetest/kubetest/signals/proc"
)

// Terminal is the user's side of a run.
type Terminal struct {
	Events events.Sink
	// Stream, if set, returns a writer for a copy of one step's log.
	Stream     func() io.Writer
	Interrupts <-chan signals.Interrupt
	Redactor   *artifacts.Redactor
	// Transcript, which an upload needs, writes what the console has shown of a run that ended so.
	Transcript func(w io.Writer, outcome Outcome) error
}

// Unattended returns the terminal of work that nobody watches.
func Unattended(redactor *artifacts.Redactor) Terminal {
	return Terminal{Events: nowhere{}, Redactor: redactor}
}

// Outcome is how a run ended.
type Outcome struct {
	events.Result
	Dir string // the run directory, or "" if there is none
}

// execution is a run in progress, or the recovery of one.
type execution struct {
	Config
	Terminal
	machine Machine
	journal *ledger.Run
	book    book

	clusters  []*cluster
	binaries  binaries
	suite     plannedSuite
	uploading events.Result // the result as the upload shows it

	stopWork      context.CancelCauseFunc
	stopping      chan struct{} // closed by the first signal
	hurry         chan struct{} // closed by the second signal
	leave         chan struct{} // closed by the third
	guardianEnded <-chan error
	failed        atomic.Bool // something has gone wrong
	// unfinished leaves the run in the ledger, for the guardian to finish once we have exited.
	unfinished atomic.Bool
	reporting  sync.Mutex
	unwritable sync.Once
}

// Execute carries out c. An error means that the run could not begin, and nothing was created.
func Execute(ctx context.Context, m Machine, c Config, terminal Terminal) (Outcome, error) {
	journal, err := m.begin(ctx, c.Down && c.Clusters.Kept)
	if err != nil {
		return Outcome{}, err
	}
	e := newExecution(m, c, terminal, journal)
	ctx = proc.WithScope(ctx, e.scope(c.Budgets.Grace))
	work, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	e.stopWork = stopWork
	if err := e.begin(ctx); err != nil {
		e.closeClusters()
		return Outcome{}, errors.Join(err, e.end(ctx))
	}

	stopWatching := e.watch()
	done := make(chan struct{})
	go func() {
		defer close(done)
		plan := NewPlan(c)
		e.work(work, plan.Work)
		e.teardown(context.WithoutCancel(ctx), plan.Teardown)
		e.finish(context.WithoutCancel(ctx))
	}()
	select {
	case <-done:
	case <-e.leave:
		e.unfinished.Store(true)
	}
	stopWatching()

	e.writeReports()
	outcome := Outcome{e.book.Result(), e.book.Path()}
	if !e.unfinished.Load() { // else our exit wakes the guardian
		_ = errors.Join(e.book.Close(), e.end(ctx)) // a sweep removes what these leave
	}
	return outcome, nil
}

// begin enters a run in the ledger. One that removes clusters goes ahead even if the ledger is full.
func (m Machine) begin(ctx context.Context, removes bool) (*ledger.Run, error) {
	journal, err := m.Ledger.Begin(ctx)
	if err != nil && removes {
		if aside, asideErr := m.Ledger.BeginAside(); asideErr == nil {
			return aside, nil
		}
	}
	return journal, err
}

func newExecution(m Machine, c Config, terminal Terminal, journal *ledger.Run) *execution {
	return &execution{
		Config: c, Terminal: terminal, machine: m, journal: journal,
		book:     &memory{redactor: terminal.Redactor, observer: terminal.Events},
		stopWork: func(error) {},
		stopping: make(chan struct{}), hurry: make(chan struct{}), leave: make(chan struct{}),
	}
}

// begin posts the guardian, takes hold of kept clusters and claims the run directory.
func (e *execution) begin(ctx context.Context) error {
	if err := e.postGuardian(); err != nil {
		return err
	}
	if err := e.openClusters(ctx); err != nil {
		return err
	}
	dir, claimErr := artifacts.Claim(ctx, e.Dump, e.dirOptions())
	if claimErr == nil {
		e.book = dir
	} else {
		claimErr = fmt.Errorf("open the run directory: %w; choose another with --dump", claimErr)
		if !e.Down || !e.Clusters.Kept {
			return claimErr
		}
	}
	e.journal.Dump, e.journal.DumpTimeout, e.journal.DownTimeout = e.book.Path(), e.Budgets.Dump, e.Budgets.Down
	e.journal.Sockets = e.socketDir()
	saveErr := e.journal.Save()

	e.book.Emit(events.Event{Run: &events.Run{
		Schema: events.Schema, ID: e.journal.ID, Version: e.machine.Version,
		Args: e.Args, Rerun: e.Rerun, Tests: e.HasTests(),
	}})
	if path := e.book.Path(); path != "" && path != e.Dump {
		e.notice("another run is using %s, so this one writes to %s", e.Dump, path)
	}
	for _, notice := range e.Notices {
		e.notice("%s", notice)
	}
	e.metadata("kubetest-version", e.machine.Version)
	if err := errors.Join(claimErr, saveErr, e.holdClusters()); err != nil {
		e.abort(events.Infrastructure, err)
	}
	e.writeReports()
	return nil
}

func (e *execution) dirOptions() artifacts.Options {
	return artifacts.Options{
		Redactor: e.Redactor, Observers: []events.Sink{e.Events},
		Spare: []string{e.machine.Ledger.Home, e.machine.Fetcher.CacheDir},
	}
}

// work runs the stages until one blocks the rest or ctx ends.
func (e *execution) work(ctx context.Context, stages []Stage) {
	ctx, stopClock := e.startClock(ctx)
	defer stopClock()
	var blocked error
	for _, stage := range stages {
		if blocked == nil {
			blocked = context.Cause(ctx)
		}
		if blocked != nil {
			e.skip(stage, blocked)
			continue
		}
		blocked = e.runStage(ctx, stage)
	}
	e.announcePlan()
}

func (e *execution) teardown(ctx context.Context, stages []Stage) {
	for _, c := range e.clusters {
		e.settleFate(c)
	}
	for _, stage := range stages {
		_ = e.runStage(ctx, stage) // each failure is in the book, and none stops teardown
	}
	e.releaseClusters(ctx)
}

// runStage runs a stage's steps together, and says so if one of them blocks the rest.
func (e *execution) runStage(ctx context.Context, stage Stage) error {
	var wg sync.WaitGroup
	blocking := make([]error, len(stage))
	for i, step := range stage {
		if e.wanted(step) {
			wg.Go(func() {
				if err := e.runStep(ctx, step); err != nil && step.blocks() {
					blocking[i] = fmt.Errorf("%s failed", step.Name)
				}
			})
		}
	}
	wg.Wait()
	for _, err := range blocking {
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) skip(stage Stage, why error) {
	for _, step := range stage {
		if step.Action != installAddons {
			event := e.stepEvent(step, events.Skipped)
			event.Message = why.Error()
			e.book.Emit(events.Event{Step: &event})
		}
	}
}

func (e *execution) notice(format string, args ...any) {
	e.book.Emit(events.Event{Notice: fmt.Sprintf(format, args...)})
}

func (e *execution) problem(class events.Class, err error) {
	e.failed.Store(true)
	e.book.Emit(events.Event{Problem: &events.Problem{Class: class, Message: err.Error()}})
}

func (e *execution) metadata(key, value string) {
	e.book.Emit(events.Event{Metadata: map[string]string{key: value}})
}

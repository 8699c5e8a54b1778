package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals"
)

// Variant is one job of a matrix.
type Variant struct {
	Job         job.Job
	Environment cluster.Environment
}

// inMatrix reports whether the job is run beside others, by ExecuteMatrix.
func inMatrix(j job.Job) bool { return j.Variant != "" && len(j.Matrix) > 0 }

// ExecuteMatrix carries out the variants, width at a time, and merges their reports. Each is a whole
// run with its own guardian, in a subdirectory, so that one which fails does not stop the others.
func ExecuteMatrix(ctx context.Context, variants []Variant, width int, terminal runner.Terminal) (Outcome, error) {
	began, first := time.Now(), variants[0].Job
	whole := job.Job{
		Args: first.Args, Dump: first.Dump, Down: first.Down, Upload: first.Upload, UploadAs: first.UploadAs, Metadata: first.Metadata,
		Release: job.Release{Build: first.Release.Build}, Timeouts: first.Timeouts,
	}
	toRemove := map[string][]string{} // the IDs of kept clusters, by variant
	for _, v := range variants {
		whole.Matrix, whole.Steps = append(whole.Matrix, v.Job.Variant), append(whole.Steps, v.Job.Steps...)
		for _, name := range v.Job.Clusters.Names {
			if record, err := v.Environment.Ledger.Read(name); err == nil && v.Job.Clusters.Origin == job.Kept {
				whole.VariantClusters = append(whole.VariantClusters, record.Ref.ID)
				if v.Job.Removes() {
					toRemove[v.Job.Variant] = append(toRemove[v.Job.Variant], record.Ref.ID)
				}
			}
		}
	}
	interrupts, stop := fanOut(terminal.Interrupts, 1+len(variants))
	defer stop()
	screen, own := &muter{next: terminal.Events}, terminal
	own.Events, own.Interrupts = screen, interrupts[len(variants)]
	r, err := begin(ctx, variants[0].Environment, whole, own)
	if err != nil {
		return Outcome{}, err
	}
	dir := r.runner.Recorder.(*rundir.Dir) // begin fails without one
	var mu sync.Mutex
	// A variant that has not begun has no guardian, so ours answers for its clusters.
	guardOthersThan := func(variant string) {
		if delete(toRemove, variant); len(toRemove)+len(r.journal.Removes) > 0 {
			r.journal.Removes = slices.Concat(slices.Collect(maps.Values(toRemove))...)
			_ = r.journal.Save() // begin has reported a ledger that cannot be written
		}
	}
	guardOthersThan("")

	detached := r.runner.Supervise(func() {
		awaitSweep := sweepBeside(ctx, r)
		blocked := r.runner.Work(ctx, r.plan().BuildStages()) // a build is made once, for all
		var running errgroup.Group
		running.SetLimit(width)
		unrun := map[string]error{}
		for i, v := range variants {
			running.Go(func() error {
				j, t := v.Job, terminal
				j.Matrix, j.Dump, j.Upload = whole.Matrix, dir.VariantDir(j.Variant), nil
				t.Events, t.Interrupts = variantEvents{terminal.Events, j.Variant}, interrupts[i]
				err := errors.Join(blocked, fit(ctx, r, &j, time.Since(began)))
				if err == nil {
					_, err = Execute(ctx, v.Environment, j, t)
				} else if j.Removes() { // the matrix has failed already, for the reason that err gives
					_, _ = Execute(ctx, v.Environment, j.OnlyRemoval(), t)
				}
				mu.Lock()
				defer mu.Unlock()
				unrun[j.Variant] = err
				guardOthersThan(j.Variant)
				return nil
			})
		}
		_ = running.Wait()
		screen.muted.Store(true) // it has shown these events as they happened
		dir.MergeVariants(unrun)
		screen.muted.Store(false)
		awaitSweep()
		finish(ctx, r)
	})
	mu.Lock()
	defer mu.Unlock()
	return end(r, detached), nil
}

// fit gives a variant the matrix's build and what is left of its time, or says why it must not start.
func fit(ctx context.Context, matrix *run, j *job.Job, elapsed time.Duration) error {
	if matrix.runner.Stopping() {
		return errors.New("the run was interrupted before its turn")
	}
	if limit := j.Timeouts.Timeout; limit > 0 {
		if j.Timeouts.Timeout = (limit - elapsed).Round(time.Millisecond); j.Timeouts.Timeout <= 0 {
			err := fmt.Errorf("%s of %v ran out before the turn of %s", j.Timeouts.TimeoutSource, limit, j.Variant)
			matrix.runner.Problem(events.TimedOut, err)
			return err
		}
	}
	if !j.Release.Builds() {
		return nil
	}
	built, err := matrix.build.Resolve(ctx, matrix.runner.Task())
	j.Release.Built = &built
	return err
}

// fanOut gives each of n listeners every interrupt, also one that begins to listen later.
func fanOut(interrupts <-chan signals.Interrupt, n int) (_ []chan signals.Interrupt, stop func()) {
	copies, done := make([]chan signals.Interrupt, n), make(chan struct{})
	for i := range copies {
		copies[i] = make(chan signals.Interrupt, signals.Leave)
	}
	go func() {
		for {
			select {
			case <-done:
				return
			case interrupt := <-interrupts:
				for _, listener := range copies {
					listener <- interrupt
				}
			}
		}
	}()
	return copies, func() { close(done) }
}

// muter drops events while it is muted.
type muter struct {
	next  events.Sink
	muted atomic.Bool
}

func (m *muter) Emit(e events.Event) {
	if !m.muted.Load() {
		m.next.Emit(e)
	}
}

// variantEvents shows one variant's events on the console that all share.
type variantEvents struct {
	next    events.Sink
	variant string
}

func (v variantEvents) Emit(e events.Event) {
	switch {
	case e.Run != nil || e.End != nil || e.Problem != nil && e.Problem.Class == events.Interrupted:
		return // the matrix has its own
	case e.Notice != "":
		e.Notice = v.variant + ": " + e.Notice
	case e.Step != nil:
		e.Step = new(*e.Step)
		e.Step.Variant = v.variant
	case e.Spec != nil:
		e.Spec = new(*e.Spec)
		e.Spec.Variant = v.variant
	case e.Plan != nil:
		e.Plan = new(*e.Plan)
		e.Plan.Specs = slices.Clone(e.Plan.Specs)
		for i := range e.Plan.Specs {
			e.Plan.Specs[i].Variant = v.variant
		}
	}
	v.next.Emit(e)
}

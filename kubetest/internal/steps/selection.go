package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// listed is an Action whose tests join the run's one plan, and so are selected, divided and repeated.
type listed interface {
	// list says what to test. The step's name and environment are filled in for it.
	list(ctx context.Context, r *job.Run, t runner.Task, s job.Step) (tester.Step, error)
}

// selectSpecs plans the tests, and stops the run before it pays for a cluster if there is nothing to run.
// A job of commands that are all to run has nothing to select, and is planned when its first one is due.
func selectSpecs(r *job.Run) runner.Stage {
	tests := r.Job.Tests
	selects := tests.Nothing != "" || !tests.Selection.IsZero() || tests.Shard != tester.Shard{}
	return when(len(Sources(r.Job)) > 0 || selects && r.Job.HasTests(), runner.Step{
		Name: "SelectSpecs", Describe: runner.Does("list the selected specs, and stop if there are none"),
		Run: func(ctx context.Context, t runner.Task) error {
			if err := ListTests(ctx, r, t); err != nil {
				return noneRan(err)
			}
			if !followsServer(r.Job) {
				r.Tests.Announce(owned(r))
			}
			return noneRan(r.Tests.Empty())
		},
	})
}

// ListTests compiles or fetches the job's suites, and sets the run's Tests.
func ListTests(ctx context.Context, r *job.Run, t runner.Task) error {
	tests := r.Job.Tests
	if tests.Nothing != "" {
		return events.Classify(events.TestFailure, errors.New(tests.Nothing))
	}
	var all []tester.Step
	for _, s := range r.Job.Steps {
		if action, ok := s.Action.(listed); ok {
			step, err := action.list(ctx, r, t, s)
			if err != nil {
				return err
			}
			step.Name, step.Env = s.Name, slices.Concat(t.Env, r.Job.Env, s.Env)
			all = append(all, step)
		}
	}
	workDir, err := NewWorkDir(r)
	if err != nil {
		return err
	}
	plan, err := tester.NewPlan(ctx, all, tester.PlanOptions{
		Variant: r.Job.Variant, Selection: tests.Selection, Shard: tests.Shard, Timings: tests.Timings, WorkDir: workDir, Output: t.Output,
		CacheDir: filepath.Join(r.Environment.Fetcher.CacheDir, "tests"),
	})
	if err == nil {
		r.Tests = plan
	}
	return err
}

// NewWorkDir returns an empty directory for a tester's files and sockets.
func NewWorkDir(r *job.Run) (string, error) {
	dir := r.Journal.Sockets
	if r.Tests != nil {
		return os.MkdirTemp(dir, "")
	}
	_ = os.RemoveAll(dir) // its name can be foreseen, so it must be new to be private
	return dir, os.Mkdir(dir, 0o700)
}

// AbandonTests records as not run the tests of the steps that the work never came to.
func AbandonTests(ctx context.Context, r *job.Run, why error) {
	hasListed := slices.ContainsFunc(r.Job.Steps, func(s job.Step) bool {
		_, ok := s.Action.(listed)
		return ok
	})
	if why == nil || !hasListed {
		return
	}
	if r.Tests == nil && len(selectSpecs(r)) == 0 {
		_ = ListTests(ctx, r, r.Standalone("")) // commands are listed without being started
	}
	if r.Tests != nil {
		r.Tests.Announce(owned(r))
		r.Tests.Abandon(owned(r), why.Error())
	}
}

// noneRan marks the failure that other shards can make up for.
func noneRan(err error) error {
	if errors.Is(err, tester.ErrNoneRan) {
		return runner.NoneRan{Err: err}
	}
	return err
}

package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
	"github.com/kubetest/kubetest/signals/proc"
)

// Tests is the one plan of a job's tests, from their listing to the last of them.
type Tests struct {
	settings job.Tests
	steps    []job.Step // those that are listed
	env      job.Env
	variant  string
	// build has Kubernetes' own suites, which follow the version that server returns, if that is set.
	build  *cluster.Build
	server func() string

	cacheDir, workDir string
	plan              *tester.Plan // nil until the tests are listed
	// afterRun names, in order, the suites that have yet to begin and follow a run step, which may generate their code.
	afterRun []string
	// outdated says that a run step has begun since the tests were listed.
	outdated atomic.Bool
}

// NewTests returns a job's tests, unlisted. It makes workDir when it is needed, which must be short enough for sockets.
func NewTests(j job.Job, build *cluster.Build, cacheDir, workDir string) *Tests {
	listed := slices.DeleteFunc(slices.Clone(j.Steps), func(s job.Step) bool {
		_, ok := s.Action.(testAction)
		return !ok
	})
	ts := &Tests{settings: j.Tests, steps: listed, env: j.Env, variant: j.Variant, build: build, cacheDir: cacheDir, workDir: workDir}
	ran := false
	for _, s := range j.AllSteps() {
		if _, runs := s.Action.(*RunCommand); runs {
			ran = true
		} else if ran && isOwnSuite(s) {
			ts.afterRun, ran = append(ts.afterRun, s.Name), false
		}
	}
	return ts
}

// isOwnSuite reports whether a step's tests come from the user's files.
func isOwnSuite(s job.Step) bool {
	return slices.ContainsFunc(sourcesOf([]job.Step{s}), func(source tester.Source) bool {
		return !source.IsBuiltin() && !source.Kubernetes && !source.Node
	})
}

// outdate notes that the files from which the tests were listed may change.
func (ts *Tests) outdate() { ts.outdated.Store(true) }

// mayHave reports whether a step has tests to run, or may get some.
func (ts *Tests) mayHave(step string) bool {
	return ts.plan == nil || ts.plan.Has(step) || slices.Contains(ts.afterRun, step)
}

// withhold keeps the plan from announcing tests that will be listed again.
func (ts *Tests) withhold() {
	if len(ts.afterRun) > 0 {
		ts.plan.Withhold(ts.afterRun[0])
	} else {
		ts.plan.Withhold("")
	}
}

// listsEarly reports whether there is something to select. Commands that are all to run are planned when the first one is due.
func (ts *Tests) listsEarly() bool {
	selects := ts.settings.Nothing != "" || !ts.settings.Selection.IsZero() || ts.settings.Shard != tester.Shard{}
	return len(sourcesOf(ts.steps)) > 0 || selects && len(ts.steps) > 0
}

// selectStage plans the tests, and stops the run before it pays for a cluster if there is nothing to run.
func (ts *Tests) selectStage() runner.Stage {
	return when(ts.listsEarly(), runner.Runnable{
		Name: "SelectSpecs", Describe: runner.Does("list the selected specs, and stop if there are none"),
		Run: func(ctx context.Context, t runner.Task) error {
			if err := ts.list(ctx, t); err != nil {
				return noneRan(err)
			}
			if !ts.followsServer() {
				ts.plan.Announce(ts.owned(t))
			}
			return noneRan(ts.plan.Empty())
		},
	})
}

// List returns the selected tests with their owners, and why others are known only on a cluster. It needs none.
func (ts *Tests) List(ctx context.Context, t runner.Task) ([]events.Test, error) {
	if err := ts.list(ctx, t); err != nil {
		return nil, err
	}
	ts.plan.Announce(noticesOnly{t.Recorder})
	return withOwners(ts.settings.Owners, ts.plan.Tests()...), ts.plan.Unlisted()
}

type noticesOnly struct{ next events.Sink }

func (n noticesOnly) Emit(e events.Event) {
	if e.Notice != "" {
		n.next.Emit(e)
	}
}

// list compiles or fetches the suites, and sets the plan.
func (ts *Tests) list(ctx context.Context, t runner.Task) error {
	if ts.settings.Nothing != "" {
		return events.Classify(events.TestFailure, errors.New(ts.settings.Nothing))
	}
	workDir, err := ts.newWorkDir()
	if err != nil {
		return err
	}
	var all []tester.Step
	for _, s := range ts.steps {
		step, err := s.Action.(testAction).list(s)
		if err == nil && (step.Suite.Kubernetes || step.Suite.Node) {
			step.Suite, err = ts.fetchUpstream(ctx, t, step.Suite)
		}
		if err == nil {
			err = ts.setEnvironment(&step, s, t.Env, filepath.Join(workDir, fmt.Sprint("home", len(all))))
		}
		if err != nil {
			return err
		}
		step.Name = s.Name
		all = append(all, step)
	}
	plan, err := tester.NewPlan(ctx, all, tester.PlanOptions{
		Variant: ts.variant, Selection: ts.settings.Selection, Shard: ts.settings.Shard, Timings: ts.settings.Timings,
		WorkDir: workDir, CacheDir: filepath.Join(ts.cacheDir, "tests"), Output: t.Output,
	})
	if err != nil {
		return err
	}
	if ts.plan != nil {
		plan.Succeed(ts.plan)
	}
	ts.plan = plan
	ts.outdated.Store(false)
	ts.withhold()
	return nil
}

// forGo matches the variables that the go command and its C compiler read.
var forGo = regexp.MustCompile(`^(?:GO[A-Z0-9]+|GO_EXTLINK_ENABLED|CGO_\w+|CC|CXX|FC|AR|PKG_CONFIG\w*)=`)

// setEnvironment gives a step those for compiling and for listing, in which a private home has no cluster.
func (ts *Tests) setEnvironment(step *tester.Step, s job.Step, inherited variables.Set, homeDir string) error {
	step.Variables = variables.Set{}.With(slices.Concat(ts.env, s.Env)...)
	jobs, own := step.Variables[:len(ts.env)], slices.Clone(step.Variables[len(ts.env):])
	step.CompileEnv = slices.Concat(inherited, jobs, slices.DeleteFunc(own, func(entry string) bool { return !forGo.MatchString(entry) }))
	if s.Action.(testAction).choices().home == PrivateHome {
		added, err := slices.Concat(inherited, step.Variables).PrivateHome(homeDir, "")
		if err != nil {
			return err
		}
		step.Variables = append(step.Variables, added...)
	}
	step.Env = slices.Concat(inherited, step.Variables)
	return nil
}

// settle makes the plan if there is none. It makes it again for a suite that follows
// a run step, and if upstream's suite met a cluster of another version.
func (ts *Tests) settle(ctx context.Context, t runner.Task, due job.Step) error {
	ts.afterRun = slices.DeleteFunc(ts.afterRun, func(step string) bool { return step == due.Name })
	if ts.plan == nil || ts.outdated.Load() && isOwnSuite(due) {
		return ts.list(ctx, t)
	}
	ts.withhold()
	first := slices.IndexFunc(ts.steps, func(s job.Step) bool { return ts.plan.Has(s.Name) })
	if first < 0 || ts.steps[first].Name != due.Name || !ts.followsServer() {
		return nil
	}
	if changed, err := ts.followServer(ctx, t); err != nil || !changed {
		return err
	}
	if err := ts.list(ctx, t); err != nil {
		return err
	}
	return ts.plan.Empty()
}

// newWorkDir returns an empty directory for a tester's files and sockets.
func (ts *Tests) newWorkDir() (string, error) {
	if ts.plan != nil {
		return os.MkdirTemp(ts.workDir, "")
	}
	_ = os.RemoveAll(ts.workDir) // its name can be foreseen, so it must be new to be private
	return ts.workDir, os.Mkdir(ts.workDir, 0o700)
}

// runOptions returns how a task's tests are repeated and recorded.
func (ts *Tests) runOptions(ctx context.Context, t runner.Task) tester.RunOptions {
	return tester.RunOptions{
		Repeat: ts.settings.Repeat, UntilItFails: ts.settings.UntilItFails, Stdin: ts.settings.Stdin,
		Grace: proc.ScopeOf(ctx).Grace, Dir: ts.owned(t), Output: t.Output,
	}
}

// RunUnlisted runs a command as the task's one test, outside the plan. The command's Env is its whole environment.
func (ts *Tests) RunUnlisted(ctx context.Context, t runner.Task, c *cluster.Handle, command proc.Command) error {
	workDir, err := ts.newWorkDir()
	if err != nil {
		return err
	}
	test := &tester.Command{Name: t.Name, Path: command.Path, Args: command.Args, Dir: command.Dir, Unfiltered: true}
	plan, err := tester.NewPlan(ctx, []tester.Step{{Name: t.Name, Command: test}}, tester.PlanOptions{WorkDir: workDir, Output: t.Output})
	if err != nil {
		return err
	}
	target, stop := watchedTarget(ctx, t, c)
	defer stop()
	target.Env = command.Env
	options := ts.runOptions(ctx, t)
	options.Targets = []tester.Target{target}
	return plan.Run(ctx, t.Name, options)
}

// abandon records as not run the tests of the steps that the work never came to.
func (ts *Tests) abandon(ctx context.Context, t runner.Task, why error) {
	if ts.plan == nil && len(ts.steps) > 0 && !ts.listsEarly() {
		_ = ts.list(ctx, t) // commands are listed without being started
	}
	if ts.plan != nil {
		ts.plan.Abandon(ts.owned(t), why.Error())
	}
}

// noneRan marks the failure that other shards can make up for.
func noneRan(err error) error {
	if errors.Is(err, tester.ErrNoneRan) {
		return runner.NoneRan{Err: err}
	}
	return err
}

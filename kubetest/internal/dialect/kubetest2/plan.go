package kubetest2

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	preTestName = "PreTestCmd"
	testName    = "Test"
)

// plan gives a run kubetest2's order.
type plan struct {
	*line
	version     string
	buildsAlone bool
	// taken holds the tester's keys that --pre-test-cmd has put into metadata.json.
	taken map[string]string
}

func (*plan) Dialect() string { return "kubetest2" }

func (p *plan) ExtendWork(planner *steps.Planner, w *steps.Work) {
	if len(planner.Sites) == 0 {
		return
	}
	site := planner.Sites[0]
	if p.buildsAlone {
		args := append(p.programArgs(), "--artifacts="+filepath.Join(site.WorkDir, "build"))
		build := proc.Command{Path: prefix + p.deployer, Args: args, Leftovers: proc.KillAll}
		w.Build = append(w.Build, runner.Stage{{
			Name: steps.BuildName, Describe: func() runner.Description { return runner.Description{Does: "build Kubernetes"}.With(build) },
			Run: func(ctx context.Context, t runner.Task) error {
				build.Env, build.Output = t.Env, t.Output
				return proc.Run(ctx, build)
			},
		}})
	}
	if up := find(w.Create, "Up"); up != nil && p.build && !p.buildsAlone {
		up.Run = withBuildRow(up.Run)
	}
	if test := find(w.Test, testName); test != nil {
		test.Run, test.Continue = p.asTester(site, test.Run), true
	}
	if p.tester != "ginkgo" {
		return
	}
	// Binaries that the deployer builds are there only after Up. Others are listed first, so that a typo costs no cluster.
	stages := []runner.Stage{{p.ginkgo.extract(planner, site)}}
	for _, list := range [][]runner.Stage{w.Prepare, w.Create} {
		if i := slices.IndexFunc(list, func(s runner.Stage) bool { return len(s) == 1 && s[0].Name == "SelectSpecs" }); i >= 0 {
			stages, list[i] = append(stages, list[i]), nil
		}
	}
	if p.ginkgo.built || p.ginkgo.fromPath {
		w.Test = slices.Insert(w.Test, min(1, len(p.preTestCmd)), stages...)
	} else {
		w.Prepare = append(w.Prepare, stages...)
	}
}

// ExtendTeardown leaves the deployer's logs where dashboards link to them.
func (*plan) ExtendTeardown(planner *steps.Planner, t *steps.Teardown) {
	if dump := find(t.Dump, "DumpClusterLogs"); dump != nil {
		dump.Run = steps.Dump(planner.Sites[0], planner.Dir).Run
	}
}

func find(stages []runner.Stage, name string) *runner.Runnable {
	for _, stage := range stages {
		if i := slices.IndexFunc(stage, func(s runner.Runnable) bool { return s.Name == name }); i >= 0 {
			return &stage[i]
		}
	}
	return nil
}

type run = func(context.Context, runner.Task) error

// withBuildRow records how the build went, which the program does within our Up.
func withBuildRow(up run) run {
	return func(ctx context.Context, t runner.Task) error {
		err := up(ctx, t)
		if errors.Is(err, deployers.ErrBuild) {
			t.Recorder.Emit(events.Event{Step: &events.Step{
				Name: steps.BuildName, Status: events.Failed, Class: events.Infrastructure, Message: err.Error(),
			}})
		} else if ctx.Err() == nil && events.ClassOf(err, "") != events.Usage {
			t.Recorder.Emit(events.Event{Step: &events.Step{Name: steps.BuildName, Status: events.Passed}})
		}
		return err
	}
}

// asTester keeps the rule that a tester adds two keys to metadata.json, and fails if it finds them there.
func (p *plan) asTester(site *steps.Site, test run) run {
	return func(ctx context.Context, t runner.Task) error {
		if len(p.taken) > 0 {
			return usage.Errorf("--pre-test-cmd has put the tester's keys %s into metadata.json", slices.Sorted(maps.Keys(p.taken)))
		}
		if p.tester == "exec" {
			t.Recorder.Emit(events.Event{Metadata: map[string]string{"tester-version": p.version, "job-version": ""}})
		}
		takeTestersKeys(site.Dir) // kubetest's, or an earlier tester's
		err := test(ctx, t)
		for key, value := range takeTestersKeys(site.Dir) {
			t.Metadata(key, value)
		}
		return err
	}
}

// takeTestersKeys removes them from metadata.json, and returns them. It leaves a file that it cannot read to the reports.
func takeTestersKeys(dir string) map[string]string {
	var all map[string]json.RawMessage
	path, taken := filepath.Join(dir, "metadata.json"), map[string]string{}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &all) != nil {
		return nil
	}
	for _, key := range []string{"tester-version", "job-version"} {
		var value string
		if json.Unmarshal(all[key], &value) == nil {
			taken[key] = value
			delete(all, key)
		}
	}
	if data, err := json.Marshal(all); err == nil {
		_ = atomicfile.Write(path, data, 0o644) // the reports' next write says so too
	}
	return taken
}

// command is a tester that is a program, or the command before or after a tester.
type command struct {
	plan  *plan
	name  string
	words []string
}

func (c *command) Title() string { return c.name }
func (c *command) IsTest() bool  { return c.name == testName }

// expanded replaces variables as kubetest2 does: a word that has \$ in it only loses that backslash.
func (c *command) expanded(env []string) []string {
	words := slices.Clone(c.words)
	for i, word := range words {
		switch {
		case c.IsTest() && c.plan.tester != "exec":
		case strings.Contains(word, `\$`):
			words[i] = strings.ReplaceAll(word, `\$`, "$")
		default:
			words[i] = os.Expand(word, deployers.Host{Env: env}.Getenv)
		}
	}
	return words
}

func (c *command) Runnable(site *steps.Site, tests *steps.Tests) runner.Runnable {
	describe := func() runner.Description {
		command := proc.Command{Path: c.words[0], Args: c.words[1:], Env: site.DryVariables(nil)}
		return runner.Description{Does: "run a command"}.With(command)
	}
	return runner.Runnable{Name: c.name, Describe: describe, Run: func(ctx context.Context, t runner.Task) error {
		if err := os.MkdirAll(c.plan.runDir, 0o755); err != nil {
			return err
		}
		env := slices.Concat(t.Env, site.Variables(site.Cluster.Ref().Kubeconfig(), nil))
		command := proc.Typed(c.expanded(env), "", env)
		if c.IsTest() {
			return tests.RunUnlisted(ctx, t, site.Cluster, command)
		}
		command.Output, command.Leftovers, command.Owner = t.Output, proc.KeepOnSuccess, site.Cluster.Ref().ID
		if c.name == preTestName {
			takeTestersKeys(site.Dir)
			defer func() { c.plan.taken = takeTestersKeys(site.Dir) }()
		}
		return events.Classify(events.TestFailure, proc.Run(ctx, command))
	}}
}

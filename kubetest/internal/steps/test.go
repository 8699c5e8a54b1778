package steps

import (
	"context"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Test is a command that is judged by its exit status, its output and its JUnit files.
type Test struct {
	Command Command `yaml:"test" help:"a command that is a test"`
	// Unfiltered keeps --focus and the like from leaving it out.
	Unfiltered bool `yaml:"-"`
}

func (a *Test) Title() string                     { return "test " + a.Command.title() }
func (a *Test) IsTest() bool                      { return true }
func (a *Test) Check(j job.Job, s job.Step) error { return a.Command.check(j, s) }

func (a *Test) list(_ context.Context, _ *job.Run, _ runner.Task, s job.Step) (tester.Step, error) {
	return tester.Step{Command: &tester.Command{Name: s.Name, Path: a.Command[0], Args: a.Command[1:], Dir: s.Dir, Unfiltered: a.Unfiltered}}, nil
}

func (a *Test) Stage(r *job.Run, s job.Step, clusters []*cluster.Cluster) runner.Stage {
	step := testStep(r, s, clusters, func(ctx context.Context, t runner.Task, c *cluster.Cluster) (tools, error) {
		assets, err := envtestAssets(ctx, r, t, c, false)
		return tools{kubectl: r.FindKubectl(ctx, t, c, false), env: assets}, err
	})
	if len(clusters) == 1 {
		step.Cluster = clusters[0].Name()
	}
	step.Describe = func() runner.Description {
		return describeCommand("run a test command", r, clusters[0], a.Command, s.Dir, s.Env)
	}
	return runner.Stage{step}
}

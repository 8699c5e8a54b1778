package steps

import (
	"cmp"
	"context"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Test is a command that is judged by its exit status, its output and its JUnit files.
type Test struct {
	Command Command `yaml:"test" help:"a command that is a test"`
	Home    Home    `yaml:"home,omitempty" help:"private: its HOME is new, and has the cluster in .kube/config"`
	Network Network `yaml:"network,omitempty" help:"cluster: it reaches pods, Services and their DNS names"`
	// Unfiltered keeps --focus and the like from leaving it out.
	Unfiltered bool `yaml:"-"`
}

func (a *Test) Title() string { return "test " + a.Command.title() }
func (a *Test) IsTest() bool  { return true }

func (a *Test) Check(j job.Job, s job.Step) error {
	return cmp.Or(a.Home.check(), a.Network.check(j), a.Command.check(j, s))
}

func (a *Test) choices() testChoices {
	return testChoices{words: a.Command, home: a.Home, network: a.Network}
}

func (a *Test) list(s job.Step) (tester.Step, error) {
	command := &tester.Command{Name: s.Name, Path: a.Command[0], Args: a.Command[1:], Dir: s.Dir, Unfiltered: a.Unfiltered}
	return tester.Step{Command: command}, nil
}

func (a *Test) equip(ctx context.Context, t runner.Task, site *Site, _ job.Step, _ bool) (tools, error) {
	assets, err := envtestAssets(ctx, t, site, false)
	return tools{kubectl: site.FindKubectl(ctx, t, false), env: assets}, err
}

func (a *Test) describe(_ job.Tests, s job.Step, sites []*Site) runner.Description {
	return sites[0].describeCommand("run a test command", a.Command, s.Dir, s.Env)
}

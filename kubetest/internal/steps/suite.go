package steps

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Suite is tests that can be listed: Go packages, a test binary, or a suite that has a name.
type Suite struct {
	Pattern string   `yaml:"suite" help:"Go packages such as ./..., a test binary, builtin, kubernetes or node"`
	Tags    []string `yaml:"tags,omitempty" help:"Go build tags"`
	Args    []string `yaml:"args,omitempty" help:"further arguments for the test binaries"`

	Home        Home          `yaml:"home,omitempty" help:"private: its HOME is new, and has the cluster in .kube/config"`
	Network     Network       `yaml:"network,omitempty" help:"cluster: it reaches pods, Services and their DNS names"`
	Parallel    int           `yaml:"parallel,omitempty" help:"Ginkgo processes, in place of the job's ginkgo-parallel"`
	TestTimeout time.Duration `yaml:"test-timeout,omitempty" help:"the longest that one test may take, in place of the job's"`

	Race  bool `yaml:"-"`
	Cover bool `yaml:"-"`
	// Without lists labels whose tests the step leaves out.
	Without []string `yaml:"-"`
}

func (a *Suite) Title() string { return "suite " + cmp.Or(a.Pattern, "builtin") }
func (a *Suite) IsTest() bool  { return true }

// Source says what the pattern names, for a step that works in dir.
func (a *Suite) Source(dir string) (tester.Source, error) {
	pattern := a.Pattern
	named := slices.Contains([]string{"", "builtin", "kubernetes", "node"}, pattern)
	_, absent := os.Stat(filepath.Join(dir, strings.TrimSuffix(pattern, "...")))
	if dir != "" && !named && !filepath.IsAbs(pattern) && (absent == nil || strings.HasPrefix(pattern, ".")) {
		pattern = filepath.Join(dir, pattern)
	}
	source, err := tester.ParseSuite(pattern)
	source.Args, source.Tags, source.Race, source.Cover = a.Args, strings.Join(a.Tags, ","), a.Race, a.Cover
	return source, err
}

func (a *Suite) Check(j job.Job, s job.Step) error {
	if a.Parallel < 0 || a.TestTimeout < 0 {
		return errors.New("its parallel and its test-timeout cannot be negative")
	}
	source, err := a.Source(s.Dir)
	deployer := j.Clusters.Deployer
	if err == nil && source.Node && deployer.New != nil && !cluster.Can[deployers.NodeTester](deployer, j.Clusters.Options) {
		return errors.New("the " + deployer.Name + " deployer cannot run the node suite, which needs a real node; use --deployment=kind")
	}
	return cmp.Or(err, a.Home.check(), a.Network.check(j))
}

func (a *Suite) choices() testChoices {
	return testChoices{words: a.Args, home: a.Home, network: a.Network, parallel: a.Parallel, timeout: a.TestTimeout}
}

// Sources returns those of the job's suites.
func Sources(j job.Job) []tester.Source { return sourcesOf(j.Steps) }

func sourcesOf(steps []job.Step) (sources []tester.Source) {
	for _, s := range steps {
		if suite, ok := s.Action.(*Suite); ok {
			if source, err := suite.Source(s.Dir); err == nil {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

func (a *Suite) list(s job.Step) (tester.Step, error) {
	source, err := a.Source(s.Dir)
	return tester.Step{Suite: source, Without: a.Without}, err
}

func (a *Suite) equip(ctx context.Context, t runner.Task, site *Site, s job.Step, envtest bool) (have tools, err error) {
	source, _ := a.Source(s.Dir) // Check has passed it
	switch {
	case source.IsBuiltin():
		return have, nil
	case source.Node:
		have.node, err = nodeRunner(ctx, t, site.Cluster)
		return have, err
	case source.Kubernetes:
		have.restore, err = simulateForUpstream(ctx, t, site.Cluster)
	default:
		have.env, err = envtestAssets(ctx, t, site, envtest)
	}
	have.kubectl = site.FindKubectl(ctx, t, source.Kubernetes)
	return have, err
}

func (a *Suite) describe(settings job.Tests, s job.Step, sites []*Site) runner.Description {
	source, _ := a.Source(s.Dir) // Check has passed it
	var names []string
	for _, site := range sites {
		names = append(names, site.Cluster.Name())
	}
	return runner.Description{
		Does:     "run the selected specs on " + strings.Join(names, ", "),
		Env:      sites[0].Variables(sites[0].Cluster.Ref().Kubeconfig(), s.Env),
		Commands: tester.Describe(source, settings.Selection, cmp.Or(a.Parallel, settings.Parallel)),
	}
}

// envtestAssets returns the variables that lead envtest to the cluster's version, for
// tests that use it or would otherwise inherit another version from the user's shell.
func envtestAssets(ctx context.Context, t runner.Task, site *Site, used bool) ([]string, error) {
	c := site.Cluster
	const variable = "KUBEBUILDER_ASSETS"
	inherited := slices.ContainsFunc(t.Env, func(entry string) bool {
		return strings.HasPrefix(entry, variable+"=") || strings.HasPrefix(entry, "TEST_ASSET_")
	})
	if provided := (deployers.Host{Env: c.Record().Cluster.Env}).Getenv(variable) != ""; provided || !used && !inherited {
		return nil, nil
	}
	binaries, err := c.Build.Binaries(ctx, t, deployers.EnvtestBinaries()...)
	if err != nil {
		return nil, err
	}
	return deployers.EnvtestAssets(filepath.Join(site.WorkDir, "envtest-"+c.Ref().ID), binaries)
}

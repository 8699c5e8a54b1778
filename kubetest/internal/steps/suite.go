package steps

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	if _, absent := os.Stat(filepath.Join(dir, strings.TrimSuffix(pattern, "..."))); dir != "" && !named && !filepath.IsAbs(pattern) && (absent == nil || strings.HasPrefix(pattern, ".")) {
		pattern = filepath.Join(dir, pattern)
	}
	source, err := tester.ParseSuite(pattern)
	source.Args, source.Tags, source.Race, source.Cover = a.Args, strings.Join(a.Tags, ","), a.Race, a.Cover
	return source, err
}

func (a *Suite) Check(j job.Job, s job.Step) error {
	source, err := a.Source(s.Dir)
	if deployer := j.Clusters.Deployer; err == nil && source.Node && deployer.New != nil && !cluster.Can[deployers.NodeTester](deployer, j.Clusters.Options) {
		return errors.New("the " + deployer.Name + " deployer cannot run the node suite, which needs a real node; use --deployment=kind")
	}
	return err
}

// Sources returns those of the job's suites.
func Sources(j job.Job) (sources []tester.Source) {
	for _, s := range j.Steps {
		if suite, ok := s.Action.(*Suite); ok {
			if source, err := suite.Source(s.Dir); err == nil {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

func (a *Suite) list(ctx context.Context, r *job.Run, t runner.Task, s job.Step) (tester.Step, error) {
	source, err := a.Source(s.Dir)
	if err == nil && (source.Kubernetes || source.Node) {
		source, err = fetchUpstream(ctx, r, t, source)
	}
	return tester.Step{Suite: source, Without: a.Without}, err
}

func (a *Suite) Stage(r *job.Run, s job.Step, clusters []*cluster.Cluster) runner.Stage {
	source, _ := a.Source(s.Dir) // Check has passed it
	step := testStep(r, s, clusters, func(ctx context.Context, t runner.Task, c *cluster.Cluster) (have tools, err error) {
		switch {
		case source.IsBuiltin():
			return have, nil
		case source.Node:
			have.node, err = nodeRunner(ctx, r, t, c)
			return have, err
		case source.Kubernetes:
			have.restore, err = simulateForUpstream(ctx, t, c)
		default:
			have.env, err = envtestAssets(ctx, r, t, c, r.Tests.UsesEnvtest(s.Name))
		}
		have.kubectl = r.FindKubectl(ctx, t, c, source.Kubernetes)
		return have, err
	})
	step.Describe = func() runner.Description {
		var names []string
		for _, c := range clusters {
			names = append(names, c.Name())
		}
		return runner.Description{
			Does: "run the selected specs on " + strings.Join(names, ", "), Env: r.Variables(clusters[0], clusters[0].Ref().Kubeconfig(), s.Env),
			Commands: tester.Describe(source, r.Job.Tests.Selection, r.Job.Tests.Parallel),
		}
	}
	return runner.Stage{step}
}

// envtestAssets returns the variables that lead envtest to the cluster's version, for
// tests that use it or would otherwise inherit another version from the user's shell.
func envtestAssets(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster, used bool) ([]string, error) {
	const variable = "KUBEBUILDER_ASSETS"
	inherited := slices.ContainsFunc(t.Env, func(entry string) bool {
		return strings.HasPrefix(entry, variable+"=") || strings.HasPrefix(entry, "TEST_ASSET_")
	})
	if provided := (deployers.Host{Env: c.Record().Cluster.Env}).Getenv(variable) != ""; provided || !used && !inherited {
		return nil, nil
	}
	binaries, err := r.Binaries(ctx, t, c.Build, deployers.EnvtestBinaries()...)
	if err != nil {
		return nil, err
	}
	return deployers.EnvtestAssets(filepath.Join(r.Journal.WorkDir(), "envtest-"+c.Ref().ID), binaries)
}

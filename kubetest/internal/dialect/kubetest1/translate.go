package kubetest1

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Defaults are those of a run that uses the old deployments or --provider.
func (f *Flags) Defaults(d *config.Document, getenv func(string) string) *config.Document {
	patch, deployment := d.Blank(), d.Deployment.Value
	if f.Provider.Says() {
		deployment = cmp.Or(deployment, "bash")
		patch.Deployment.Set(deployment, max(d.Deployment.Source, f.Provider.Source))
	} else if !scripted(deployment) {
		return nil
	}
	if scripted(deployment) && d.Cluster.Value == "" {
		patch.Cluster.Set(getenv("CLUSTER_NAME"), max(d.Cluster.Source, config.Implied))
	}
	asked := *d // the old wrappers pass these two to every job
	asked.TestArgs.Value, asked.Parallel.Value = nil, 0
	patch.Test.Set(asked.ImpliesTest(), config.Implied)
	return patch
}

// translator holds one job's old flags, and what they are read against.
type translator struct {
	*Flags
	today    *config.Document
	target   config.Target
	getenv   func(string) string
	problems *usage.Problems

	// scripted says that the job works in a Kubernetes tree, and upstream that --test is to run the tree's own tests.
	scripted, upstream bool
	up                 bool
	parallel           int
	tree               *Tree
	notices            []string
}

// Translate turns the old flags into options and defaults, and into steps that run the tree's scripts.
func (f *Flags) Translate(ctx context.Context, d *config.Document, target config.Target, problems *usage.Problems) config.Translation {
	t := &translator{
		Flags: f, today: d, target: target, getenv: deployers.Host{Env: target.Environment.Env}.Getenv, problems: problems,
		scripted: scripted(target.Deployer.Name) && !d.All.Value, up: d.Up.Value, tree: &Tree{},
	}
	patch := d.Blank()
	var options config.Pairs
	if target.Deployer.New != nil && !d.All.Value {
		options = t.options()
	}
	if t.scripted || f.Provider.Says() {
		t.chooseTests(patch)
	}
	if t.scripted {
		t.soak(ctx, options, patch)
		t.inTree(patch)
		options = append(t.defaultOptions(), options...)
	}
	patch.Options.Set(options, max(d.Options.Source, config.Implied))
	translation := config.Translation{Patch: patch, OwnTests: t.upstream, ChecksSelection: t.scripted, Extend: t.extend, Replaces: Replaces}
	if f.Provider.Says() {
		translation.Env = []string{"KUBERNETES_PROVIDER=" + f.Provider.Value}
	}
	return translation
}

// chooseTests makes upstream's suite the default, and applies the old variables, which beat --ginkgo-parallel.
func (t *translator) chooseTests(patch *config.Document) {
	d := t.today
	suites := slices.DeleteFunc(slices.Clone(d.Suites.Value), func(suite string) bool { return suite == "" })
	_, fileTests := d.Steps.Value.Divide()
	if d.Test.Value && len(suites)+len(fileTests) == 0 && (!d.HasCommand() || d.Test.Given()) {
		suites = []string{"kubernetes"}
		patch.Suites.Set(suites, config.FromDialect)
	}
	t.upstream = t.scripted && d.Tests() && slices.Equal(suites, []string{"kubernetes"})

	t.parallel = int(d.Parallel.Value)
	if nodes := t.getenv("GINKGO_PARALLEL_NODES"); nodes != "" {
		if t.parallel, _ = strconv.Atoi(nodes); t.parallel < 1 {
			t.problems.Addf("GINKGO_PARALLEL_NODES=%s: want a whole number, at least 1", nodes)
		}
	} else if strings.EqualFold(t.getenv("GINKGO_PARALLEL"), "y") {
		t.parallel = config.BareParallelism
	}
	patch.Parallel.Set(config.Parallelism(t.parallel), max(d.Parallel.Source, config.Implied))
}

// inTree has the defaults of a run in a tree.
func (t *translator) inTree(patch *config.Document) {
	d := t.today
	patch.Verbose.Set(true, config.Implied)
	if d.TestCmd.Value == "" { // the old wrappers pass empty flags on purpose
		patch.TestCmd.Set("", config.FromDialect)
	}
	if versions := d.Extract.Value; len(versions) == 2 {
		skew, err := config.ParseExtract(versions[0], t.getenv)
		t.problems.Add(err)
		t.tree.Skew = &skew
		patch.Extract.Set(versions[1:], d.Extract.Source)
	}
}

// extend adds the old steps and the old flags' other effects to a job whose steps and release are set.
func (t *translator) extend(j *job.Job) {
	if t.scripted {
		t.placeTree(j.Release)
	}
	var command []job.Step
	if last := len(j.Steps) - 1; last >= 0 && j.Steps[last].Origin == config.TestCmdOrigin {
		j.Steps, command = j.Steps[:last:last], j.Steps[last:]
		command[0].Name = cmp.Or(t.TestCmdName.Value, command[0].Name)
	}
	t.check(*j, command)
	if stage := j.Release.Stage; stage != nil {
		stage.Suffix, stage.NoDuplicate = t.StageSuffix.Value, t.NoDuplicate.Value
	}
	if t.scripted || t.Provider.Says() || t.MetadataSources.Given() {
		j.MetadataFiles = strings.FieldsFunc(t.MetadataSources.Value, func(r rune) bool { return r == ',' })
	}
	t.addSteps(j, command)
	j.Extension = Extension{Tree: t.tree, SkipDump: t.SkipDump.Value}
	if t.upstream || t.Kubemark.Value || t.UpgradeArgs.Says() {
		t.notices = append(t.notices, t.warnings()...)
	}
	j.Notices = append(j.Notices, t.notices...)
}

// placeTree says where the scripts run.
func (t *translator) placeTree(release job.Release) {
	dir := "."
	if release.Chosen && !release.Builds() {
		dir = "kubernetes"
	} else if kept := t.target.Kept; kept != nil && !t.up {
		dir = cmp.Or(kept.Ref.Options[TreeOption], dir)
	}
	chosen := t.today.Options.Value.Get(TreeOption)
	t.tree.Dir = config.Absolute(cmp.Or(config.Under(chosen.Dir, chosen.Value), dir))
	t.tree.SkewDir = filepath.Join(filepath.Dir(t.tree.Dir), "kubernetes_skew")
	t.tree.Source = t.ExtractSource.Value
}

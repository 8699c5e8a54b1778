package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// oldDefaults applies the defaults of the old kubetest to a run that uses its
// deployments or its --provider. It returns the deployment, and the kept cluster if one is meant.
func (a App) oldDefaults(ctx context.Context, e cluster.Environment, f *runFlags, p *problems) (deployment string, kept ledger.Record) {
	if f.old.Provider != "" {
		f.deployment = cmp.Or(f.deployment, "bash")
	}
	if legacy.Scripted(f.deployment) {
		f.cluster = cmp.Or(f.cluster, a.getenv("CLUSTER_NAME"))
	}
	deployer, _ := a.deployer(e, f.deployment) // what is wrong here is reported with the clusters
	deployment = deployer.Name
	if !f.up && !f.all && (f.cluster == "" || ledger.CheckName(f.cluster) == nil) {
		if records := keptClusters(ctx, e, f, []string{f.cluster}, !f.down, new(problems)); len(records) > 0 {
			kept, deployment = records[0], records[0].Ref.Deployment
		}
	}
	if f.scripted = legacy.Scripted(deployment) && !f.all; !f.scripted && f.old.Provider == "" {
		return deployment, kept
	}
	if _, rest := f.fileSteps(); f.test && !f.says("suite") && len(rest) == 0 && (!f.hasCommand() || f.set.Changed("test")) {
		f.suites = []string{"kubernetes"}
	}
	processes, err := legacy.Parallelism(int(f.parallel), a.getenv)
	p.add(err)
	f.parallel = parallelism(processes)
	if f.scripted && !f.set.Changed("verbose") {
		f.verbose = true
	}
	if f.old.Soak && !f.set.Changed("ttl") {
		f.ttl = 0
	}
	return deployment, kept
}

// oldRequest tells package legacy what today's flags say, and where the scripts of its deployments run.
func (a App) oldRequest(f *runFlags, deployment string, r job.Release, kept ledger.Record, p *problems) legacy.Request {
	request := legacy.Request{
		Deployment: deployment, Up: f.up, Getenv: a.getenv, Tree: &legacy.Tree{},
		TestArgs: strings.Join(f.testArgs, " "), Parallel: int(f.parallel), Timeout: f.timeouts.Timeout,
		Selection: tester.Selection{Focus: f.focus, Skip: f.skip, LabelFilter: f.labelFilter},
	}
	if len(f.extract) > 2 || len(f.extract) == 2 && !f.scripted {
		p.addf("--extract is given %d times; for several versions use --matrix extract=A,B. Only the skew and upgrade runs of --deployment=bash take two", len(f.extract))
	}
	if !f.scripted {
		return request
	}
	if f.clusters > 1 || f.spare || f.fresh || f.variant != "" {
		p.addf("a tree's scripts handle one cluster; drop --clusters, --spare, --fresh and --matrix")
	}
	dir := cmp.Or(kept.Ref.Options[legacy.TreeOption], ".")
	if r.Chosen && !r.Builds() {
		dir = "kubernetes"
	}
	tree := request.Tree
	tree.Dir = absolute(cmp.Or(optionValue(f.options, legacy.TreeOption), dir))
	tree.SkewDir = filepath.Join(filepath.Dir(tree.Dir), "kubernetes_skew")
	if len(f.extract) == 2 {
		tree.Skew = new(a.extract(f.extract[0], p))
	}
	return request
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

// oldDefaults applies the defaults of the old kubetest to a run that uses its
// deployments or its --provider. It returns the deployment, and the kept cluster if one is meant.
func (a App) oldDefaults(ctx context.Context, m run.Machine, f *runFlags, p *problems) (deployment string, kept ledger.Record) {
	if f.old.Provider != "" {
		f.deployment = cmp.Or(f.deployment, "bash")
	}
	if legacy.Scripted(f.deployment) {
		f.cluster = cmp.Or(f.cluster, a.getenv("CLUSTER_NAME"))
	}
	deployer, _ := a.deployer(m, f.deployment) // what is wrong here is reported with the clusters
	deployment = deployer.Name
	if !f.up && (f.cluster == "" || ledger.CheckName(f.cluster) == nil) {
		if records := keptClusters(ctx, m, f, []string{f.cluster}, !f.down, new(problems)); len(records) > 0 {
			kept, deployment = records[0], records[0].Ref.Deployment
		}
	}
	if f.scripted = legacy.Scripted(deployment); !f.scripted && f.old.Provider == "" {
		return deployment, kept
	}
	if f.test {
		f.suite = cmp.Or(f.suite, "kubernetes")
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

// tree says where the scripts of the old deployments run.
func (a App) tree(f *runFlags, r run.Release, kept ledger.Record, p *problems) run.Tree {
	if len(f.extract) > 2 || len(f.extract) == 2 && !f.scripted {
		p.addf("--extract is given %d times; it takes one version, or two for the skew and upgrade runs of --deployment=bash", len(f.extract))
	}
	if !f.scripted {
		return run.Tree{}
	}
	if f.clusters > 1 {
		p.addf("a tree's scripts handle one cluster; drop --clusters")
	}
	dir := cmp.Or(kept.Ref.Options[run.TreeOption], ".")
	if r.Chosen && r.Build.Command() == nil {
		dir = "kubernetes"
	}
	tree := run.Tree{Dir: absolute(cmp.Or(optionValue(f.options, run.TreeOption), dir))}
	tree.SkewDir = filepath.Join(filepath.Dir(tree.Dir), "kubernetes_skew")
	if len(f.extract) == 2 {
		tree.Skew = new(a.extract(f.extract[0], p))
	}
	return tree
}

// replaces reports whether the run means the very machines of a recorded cluster, which "TearDown Previous" then removes.
func replaces(clusters run.Clusters, record ledger.Record) bool {
	return clusters.Replace && record.Ref.Deployment == clusters.Deployer.Name && record.Ref.Lease == nil && legacy.SamePlace(record.Ref.Options, clusters.Options)
}

// soak decides whether a soak run needs a new cluster, and says why.
func soak(ctx context.Context, m run.Machine, c run.Config, f *runFlags) (up bool, notice string) {
	if f.dryRun {
		return false, fmt.Sprintf("--soak adds --up if the cluster is absent or older than %v", f.old.SoakAge)
	}
	switch created, err := run.Created(ctx, m, c); {
	case err != nil:
		return false, fmt.Sprintf("the age of the cluster is unknown, so --soak keeps it: %v", err)
	case created.IsZero():
		return true, "there is no cluster to soak, so one is created"
	case time.Since(created) > f.old.SoakAge:
		return true, fmt.Sprintf("the cluster is older than %v, so it is replaced", f.old.SoakAge)
	default:
		return false, "soaking the cluster of " + created.Format(time.DateTime)
	}
}

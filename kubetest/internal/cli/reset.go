package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

func (a App) resetCommand(argv []string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "reset", Short: "Replace the kept cluster by a new one like it", Args: noWords,
		Long: "The new cluster has the old one's deployer, version, options, add-ons, images and set-up steps.",
	}
	f := newRunFlags()
	f.offer(cmd.Flags(), "cluster", "spare", "ttl", "keep-on-failure", "config", "profile", "dump", "timeout", "dry-run", "output", "verbose")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.runOnKept(cmd.Context(), f, argv, func(e cluster.Environment, record ledger.Record, j *job.Job, p *problems) {
			replace(e, f, record, j, p)
			inheritSetUp(record, j, p)
		})
	}
	return cmd
}

// replace has the job swap its kept clusters for new ones like the recorded one.
func replace(e cluster.Environment, f *runFlags, record ledger.Record, j *job.Job, p *problems) {
	like, err := e.Like(record)
	p.add(err)
	for key, value := range j.Clusters.Options { // those that may change, such as timeouts
		like.Options = cluster.WithOption(like.Options, key, value)
	}
	for _, addon := range j.Clusters.Addons {
		if !slices.ContainsFunc(like.Addons, func(had deployers.Addon) bool { return had.Name == addon.Name }) {
			like.Addons = append(like.Addons, addon)
		}
	}
	if !j.Clusters.Spec.Simulate.IsZero() {
		like.Spec.Simulate = j.Clusters.Spec.Simulate
	}
	like.AllowSkew = j.Clusters.AllowSkew
	j.Clusters.Origin, j.Clusters.Request = job.Replaced, like
	j.Clusters.Spare = f.spare && cluster.IsNewName(record.Ref.Name)
	if record.Expires.IsZero() && !f.set.Changed("ttl") {
		j.Clusters.TTL = 0
	}
	if like.Options[cluster.KubeconfigOption] != "" {
		p.addf("cluster %s was not made by kubetest, which therefore cannot make another like it; use a deployment that creates clusters", record.Ref.Name)
	}
}

func (a App) upgradeCommand(argv []string) *cobra.Command {
	cmd := &cobra.Command{Use: "upgrade VERSION", Short: "Upgrade the kept cluster to a later Kubernetes", Args: needWords(1)}
	f := newRunFlags()
	f.offer(cmd.Flags(), "cluster", "control-plane-only", "config", "profile", "dump", "timeout", "dry-run", "output", "verbose")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		return a.runOnKept(cmd.Context(), f, argv, func(_ cluster.Environment, _ ledger.Record, j *job.Job, p *problems) {
			strayWords(cmd, words[1:], p)
			j.Steps = []job.Step{{Name: "Upgrade", Action: &steps.Upgrade{Version: words[0], ControlPlaneOnly: f.controlPlaneOnly}}}
		})
	}
	return cmd
}

// runOnKept carries out a job on the one kept cluster that is meant. shape gives the job its steps.
func (a App) runOnKept(ctx context.Context, f *runFlags, argv []string, shape func(cluster.Environment, ledger.Record, *job.Job, *problems)) error {
	var p problems
	a.fill(f, &p)
	checkRanges(f.set, &p)
	e, err := a.Environment()
	p.add(err)
	record, err := oneCluster(ctx, e, f.cluster)
	if p.add(err); len(p) > 0 {
		return p.err()
	}
	deployer, err := e.DeployerOf(record)
	p.add(err)
	j := job.Job{
		Args: argv, Dump: a.dumpDir(f.dump), Variant: record.Variant, Metadata: a.buildMetadata(),
		Clusters: job.Clusters{
			Names: []string{record.Ref.Name}, Origin: job.Kept, TTL: f.ttl, KeepOnFailure: f.keepOnFailure,
			Request: cluster.Request{Deployer: deployer, Options: record.Ref.Options},
		},
	}
	shape(e, record, &j, &p)
	if a.complete(f, &j, &p); len(p) > 0 {
		return p.err()
	}
	return a.carryOut(ctx, []lifecycle.Variant{{Job: j, Environment: e}}, f)
}

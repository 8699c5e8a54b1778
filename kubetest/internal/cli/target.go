package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// clusters decides which clusters the run is about: new ones, kept ones, or one that is not ours. It returns the kept ones.
func (a App) clusters(ctx context.Context, e cluster.Environment, f *runFlags, j *job.Job, p *problems) []ledger.Record {
	sources := steps.Sources(*j)
	j.Clusters = job.Clusters{KeepOnFailure: f.keepOnFailure, TTL: f.ttl}
	j.Clusters.Spec = deployers.Spec{
		Nodes: f.nodes, NoNodes: f.set.Changed("nodes") && f.nodes == 0, Simulate: f.simulate.Simulation,
		BareNode: slices.ContainsFunc(sources, func(s tester.Source) bool { return s.Node }),
	}
	// With upstream's suite, --extract names the version of the tests.
	j.Clusters.AllowSkew = f.scripted || !f.up && slices.ContainsFunc(sources, func(s tester.Source) bool { return s.Kubernetes })
	if f.all {
		allClusters(ctx, e, f, j, p)
		return nil
	}
	deployer, kept, err := a.findClusters(ctx, e, f, j, p)
	if p.add(err); err != nil {
		return nil
	}
	j.Clusters.Deployer = deployer
	j.Clusters.Options = a.runOptions(e, f, *j, kept, p)
	if f.up {
		claimNames(ctx, e, j.Clusters, p)
		if j.Clusters.Spare = f.spare && f.cluster == "" && j.Clusters.Options[cluster.KubeconfigOption] == ""; f.typed["spare"] && f.cluster != "" {
			j.Notices = append(j.Notices, "a spare has a name of its own, so --cluster creates a cluster without one")
		}
	}
	if _, takes := findOption(deployer.Options, cluster.KubeconfigOption); j.Release.Load != nil && (!takes || len(j.Clusters.Names) != 1) {
		p.addf("--save without --up loads a cluster that another run saved; add --test or --down, and --deployment=existing or bash")
	}
	chooseAddons(e, f, j, p)
	if j.CheckLeaks && (!cluster.Can[deployers.ResourceLister](deployer, j.Clusters.Options) || !f.up || !f.down || f.clusters > 1 || f.spare) {
		p.addf("--check-leaked-resources needs --up and --down of one cluster that is no spare, on a deployment that can list its cloud's resources")
	}
	switch {
	case len(kept) > 0 && j.UsesCluster():
		if j.Tests.Fresh {
			replace(e, f, kept[0], j, p)
		}
		inheritSetUp(kept[0], j, p)
	case len(kept) > 0 && !f.scripted && !f.typed["extract"] && !f.typed["build"]:
		j.Release.Chosen = false // a removal needs no Kubernetes
	case j.Tests.Fresh && (!f.up || j.Clusters.Options[cluster.KubeconfigOption] != "") && len(j.Clusters.Names) > 0:
		p.addf("--fresh replaces clusters, which kubetest does only with those that it made; use a deployment that creates them")
	}
	j.Clusters.SetUp = recordSetUp(*j, p)
	return kept
}

// findClusters sets the names and the origin of the job's clusters.
func (a App) findClusters(ctx context.Context, e cluster.Environment, f *runFlags, j *job.Job, p *problems) (_ cluster.Deployer, kept []ledger.Record, err error) {
	if f.down && !f.up && f.cluster == "" && f.kubeconfig != "" {
		f.cluster = keptWith(e, absolute(f.kubeconfig))
	}
	names := clusterNames(cmp.Or(f.cluster, cluster.NewName()), min(max(f.clusters, 1), mostClusters))
	if err := ledger.CheckName(names[len(names)-1]); err != nil {
		return cluster.Deployer{}, nil, fmt.Errorf("--cluster: %w", err)
	}
	deployer, err := a.deployer(e, f.deployment)
	uses, attaches := j.UsesCluster(), err == nil && cluster.Can[deployers.Attacher](deployer, nil)
	use := func(origin job.Origin) (cluster.Deployer, []ledger.Record, error) {
		j.Clusters.Names, j.Clusters.Origin = names, origin
		return deployer, kept, err
	}
	switch {
	case f.up:
		return use(job.Created)
	case !f.down && !uses:
		return deployer, nil, err
	case attaches && f.kubeconfig != "" && f.cluster == "" && (uses || f.scripted):
		return use(job.Attached) // the cluster is named by its kubeconfig, not by the ledger
	case attaches && f.typed["kubeconfig"] && f.cluster == "":
		j.Notices = append(j.Notices, "no kept cluster has that kubeconfig, so there is nothing to remove")
		return deployer, nil, nil
	}

	if kept = keptClusters(ctx, e, f, names, uses, p); len(kept) > 0 {
		names = nil
		for _, record := range kept {
			names = append(names, record.Ref.Name)
		}
		if deployer, err = e.DeployerOf(kept[0]); uses && f.deployment != "" && f.deployment != deployer.Name {
			j.Notices = append(j.Notices, fmt.Sprintf("the kept cluster %s is used, which %s made and not %s", names[0], deployer.Name, f.deployment))
		}
		return use(job.Kept)
	}
	switch missed, none := nearMiss(ctx, e, f), noCluster(f); {
	case slices.ContainsFunc(*p, isAmbiguity):
	case missed != nil && f.down && (f.scripted || !uses):
		p.add(missed)
	case !uses && !f.scripted: // scripts can remove a cluster that another machine made
		j.Notices = append(j.Notices, none+", so there is nothing to remove"+otherClusters(ctx, e))
	case attaches:
		return use(job.Attached)
	case f.dryRun:
		j.Notices = append(j.Notices, none+"; a real run would need --up")
		return use(job.Kept)
	case err == nil:
		p.addf("%s; add --up, or test your own with --deployment=existing --kubeconfig=FILE%s", none, otherClusters(ctx, e))
	}
	return deployer, nil, err
}

// allClusters has the job remove every cluster that no live run answers for.
func allClusters(ctx context.Context, e cluster.Environment, f *runFlags, j *job.Job, p *problems) {
	if !f.down || f.up || j.UsesCluster() || f.cluster != "" {
		p.addf("--all goes with --down alone, and removes every kept cluster")
	}
	records, unreadable := e.Ledger.List()
	if unreadable != nil {
		j.Notices = append(j.Notices, unreadable.Error())
	}
	j.Clusters.Origin, j.Clusters.All = job.Kept, true
	for _, record := range records {
		if e.State(ctx, record) == cluster.InUse {
			j.Notices = append(j.Notices, "cluster "+record.Ref.Name+" belongs to a live run, and stays")
		} else if f.deployment == "" || f.deployment == record.Ref.Deployment {
			j.Clusters.Names = append(j.Clusters.Names, record.Ref.Name)
		}
	}
	if len(j.Clusters.Names) == 0 {
		j.Notices = append(j.Notices, "no cluster is kept, so there is nothing to remove")
	}
}

// deployer returns the named deployment, or the default one.
func (a App) deployer(m cluster.Environment, name string) (cluster.Deployer, error) {
	if name == "" && len(a.Deployers) > 0 {
		name = a.Deployers[0].Name
	}
	deployer, err := m.Deployer(name)
	if err != nil {
		err = cmp.Or(legacy.RefuseDeployment(name), err)
	}
	return deployer, err
}

func clusterNames(base string, count int) []string {
	if count == 1 {
		return []string{base}
	}
	var names []string
	for i := range count {
		names = append(names, base+"-"+strconv.Itoa(i+1))
	}
	return names
}

func noCluster(f *runFlags) string {
	if f.cluster != "" {
		return "there is no cluster named " + f.cluster
	}
	return "no cluster is up for this project"
}

// claimNames refuses the names that are taken, but for those of clusters which the run clears away first.
func claimNames(ctx context.Context, e cluster.Environment, clusters job.Clusters, p *problems) {
	for _, name := range clusters.Names {
		record, err := e.Ledger.Read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		switch state := e.State(ctx, record); {
		case err != nil:
			p.add(err)
		case state == cluster.Abandoned, state == cluster.Expired, state != cluster.InUse && legacy.Replaces(clusters, record):
		default:
			p.addf("the name %s is taken; choose another, or remove that cluster with: %s", name, cluster.RemoveCommand(name))
		}
	}
}

func chooseAddons(e cluster.Environment, f *runFlags, j *job.Job, p *problems) {
	deployment := j.Clusters.Deployer.Name
	if !f.set.Changed("addons") {
		j.Clusters.AutoAddons = hasBuiltin(*j) && slices.ContainsFunc(e.Addons, func(addon deployers.Addon) bool { return slices.Contains(addon.Deployments, deployment) })
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.addons))) {
		switch addon, err := e.Addon(strings.TrimSpace(name)); {
		case name == "none" || name == "" || !j.UsesCluster() && !f.typed["addons"]:
		case err != nil:
			p.add(err)
		case !slices.Contains(addon.Deployments, deployment):
			p.addf("the %s add-on works on %s, not on %s", name, strings.Join(addon.Deployments, ", "), deployment)
		case j.UsesCluster():
			j.Clusters.Addons = append(j.Clusters.Addons, addon)
		}
	}
}

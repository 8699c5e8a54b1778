package resolve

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
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

const mostClusters = 256

// clusters decides which clusters the run is about: new ones, kept ones, or one that is not ours. It returns the kept ones.
func (r *resolver) clusters(ctx context.Context) []ledger.Record {
	j, suites := &r.job, steps.Sources(r.job)
	j.Clusters = job.Clusters{KeepOnFailure: r.KeepOnFailure.Value, TTL: r.TTL.Value}
	j.Clusters.Spec = deployers.Spec{
		Nodes: r.Nodes.Value, NoNodes: r.Nodes.Given() && r.Nodes.Value == 0, Simulate: r.Simulate.Value,
		BareNode: slices.ContainsFunc(suites, func(s tester.Source) bool { return s.Node }),
	}
	if r.All.Value {
		r.allClusters(ctx)
		return nil
	}
	deployer, kept, err := r.findClusters(ctx)
	if err != nil {
		r.problems.Add(err)
		return nil
	}
	// With upstream's suite, --extract names the version of the tests.
	upstream := slices.ContainsFunc(suites, func(s tester.Source) bool { return s.Kubernetes })
	j.Clusters.AllowSkew = deployer.FindsCluster || !r.Up.Value && upstream
	j.Clusters.Deployer = deployer
	j.Clusters.Options = r.options(kept)
	r.chooseAddons()
	r.checkClusters(ctx)
	theirs := j.Clusters.Options[cluster.KubeconfigOption] != ""
	j.Clusters.Spare = r.Up.Value && r.Spare.Value && r.Cluster.Value == "" && !theirs
	replaces := len(kept) > 0 && j.UsesCluster() && j.Tests.Fresh
	for _, record := range kept {
		if !replaces {
			r.refuseUnlike(record)
		}
	}
	if len(kept) > 0 && r.Extract.Says() && !j.Release.Builds() && !r.view(kept[0]).counts(extractKey, r.Extract.Place) {
		j.Release.Extract, _ = config.ParseExtract("", r.request.getenv) // the flag that made the cluster beats the file
		j.Release.Chosen = j.Release.Load != nil
	}
	switch {
	case replaces:
		r.replace(kept[0])
	case len(kept) > 0 && j.UsesCluster():
		r.inheritSetUp(kept[0])
	case len(kept) > 0 && !deployer.FindsCluster && !r.Extract.Typed() && !r.Build.Typed():
		j.Release.Chosen = false // a removal needs no Kubernetes
	case j.Tests.Fresh && (!r.Up.Value || theirs) && len(j.Clusters.Names) > 0:
		r.problems.Addf("--fresh replaces clusters, which kubetest does only with those that it made; use a deployment that creates them")
	}
	if len(kept) == 0 {
		r.recordSetUp()
	}
	return kept
}

// checkClusters refuses what the job's clusters cannot do.
func (r *resolver) checkClusters(ctx context.Context) {
	clusters := r.job.Clusters
	if r.Up.Value {
		r.claimNames(ctx)
		if r.Spare.Typed() && r.Cluster.Value != "" {
			r.notice("a spare has a name of its own, so --cluster creates a cluster without one")
		}
	}
	if r.job.Release.Load != nil && (!clusters.Deployer.HasOption(cluster.KubeconfigOption) || len(clusters.Names) != 1) {
		r.problems.Addf("--save without --up loads a cluster that another run saved; " +
			"add --test or --down, and --deployment=existing or bash")
	}
	wholeLife := r.Up.Value && r.Down.Value && r.Clusters.Value == 1 && !r.Spare.Value
	if r.job.CheckLeaks && (!wholeLife || !cluster.Can[deployers.ResourceLister](clusters.Deployer, clusters.Options)) {
		r.problems.Addf("--check-leaked-resources needs --up and --down of one cluster that is no spare, " +
			"on a deployment that can list its cloud's resources")
	}
}

// findClusters sets the names and the origin of the job's clusters.
func (r *resolver) findClusters(ctx context.Context) (_ cluster.Deployer, kept []ledger.Record, err error) {
	name, kubeconfig := r.Cluster.Value, r.Kubeconfig.Value
	if r.Down.Value && !r.Up.Value && name == "" && kubeconfig != "" {
		name = r.keptWith(config.Absolute(kubeconfig))
	}
	if r.Clusters.Value > mostClusters {
		r.problems.Addf("--clusters=%d: one run takes at most %d; use --shard for more", r.Clusters.Value, mostClusters)
	}
	names := clusterNames(cmp.Or(name, cluster.NewName()), min(r.Clusters.Value, mostClusters))
	if err := ledger.CheckName(names[len(names)-1]); err != nil {
		return cluster.Deployer{}, nil, fmt.Errorf("--cluster: %w", err)
	}
	deployer, err := r.deployer()
	uses, attaches := r.job.UsesCluster(), err == nil && cluster.Can[deployers.Attacher](deployer, nil)
	needed := uses || deployer.FindsCluster // it can remove a cluster that another machine made
	use := func(origin job.Origin) (cluster.Deployer, []ledger.Record, error) {
		r.job.Clusters.Names, r.job.Clusters.Origin = names, origin
		return deployer, kept, err
	}
	switch {
	case r.Up.Value:
		return use(job.Created)
	case !r.Down.Value && !uses:
		return deployer, nil, err
	case attaches && kubeconfig != "" && name == "" && needed:
		return use(job.Attached) // the cluster is named by its kubeconfig, not by the ledger
	case attaches && r.Kubeconfig.Typed() && name == "":
		r.notice("no kept cluster has that kubeconfig, so there is nothing to remove")
		return deployer, nil, nil
	}

	if kept = r.keptClusters(ctx, name, names, uses, &r.problems); len(kept) > 0 {
		names = nil
		for _, record := range kept {
			names = append(names, record.Ref.Name)
		}
		deployer, err = r.environment.DeployerOf(kept[0])
		if wanted := r.Deployment.Value; uses && wanted != "" && wanted != deployer.Name {
			r.notice("the kept cluster %s is used, which %s made and not %s", names[0], deployer.Name, wanted)
		}
		return use(job.Kept)
	}
	none := "no cluster is up for this project"
	if name != "" {
		none = "there is no cluster named " + name
	}
	switch missed := r.nearMiss(ctx, name); {
	case slices.ContainsFunc(r.problems, isAmbiguity):
	case missed != nil && r.Down.Value && (deployer.FindsCluster || !uses):
		r.problems.Add(missed)
	case !needed:
		r.notice("%s, so there is nothing to remove%s", none, otherClusters(ctx, r.environment))
	case attaches:
		return use(job.Attached)
	case r.DryRun.Value:
		r.notice("%s; a real run would need --up", none)
		return use(job.Kept)
	case err == nil:
		r.problems.Addf("%s; add --up, or test your own with --deployment=existing --kubeconfig=FILE%s",
			none, otherClusters(ctx, r.environment))
	}
	return deployer, nil, err
}

// allClusters has the job remove every cluster that no live run answers for.
func (r *resolver) allClusters(ctx context.Context) {
	if !r.Down.Value || r.Up.Value || r.job.UsesCluster() || r.Cluster.Value != "" {
		r.problems.Addf("--all goes with --down alone, and removes every kept cluster")
	}
	records, unreadable := r.environment.Ledger.List()
	if unreadable != nil {
		r.notice("%v", unreadable)
	}
	clusters := &r.job.Clusters
	clusters.Origin, clusters.All = job.Kept, true
	for _, record := range records {
		if r.environment.State(ctx, record) == cluster.InUse {
			r.notice("cluster %s belongs to a live run, and stays", record.Ref.Name)
		} else if r.Deployment.Value == "" || r.Deployment.Value == record.Ref.Deployment {
			clusters.Names = append(clusters.Names, record.Ref.Name)
		}
	}
	if len(clusters.Names) == 0 {
		r.notice("no cluster is kept, so there is nothing to remove")
	}
}

func (r *resolver) deployer() (cluster.Deployer, error) { return Deployer(r.environment, r.Document) }

// Deployer returns the document's deployment, or the default one.
func Deployer(e cluster.Environment, d *config.Document) (cluster.Deployer, error) {
	name := d.Deployment.Value
	if name == "" && len(e.Deployers) > 0 {
		name = e.Deployers[0].Name
	}
	deployer, err := e.Deployer(name)
	if err != nil {
		err = cmp.Or(d.Refuse("--deployment="+name), err)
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

// claimNames refuses the names that are taken, but for those of clusters which the run clears away first.
func (r *resolver) claimNames(ctx context.Context) {
	for _, name := range r.job.Clusters.Names {
		record, err := r.environment.Ledger.Read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		switch state := r.environment.State(ctx, record); {
		case err != nil:
			r.problems.Add(err)
		case state == cluster.Abandoned, state == cluster.Expired:
		case state != cluster.InUse && r.dialect.Replaces != nil && r.dialect.Replaces(r.job.Clusters, record):
		default:
			r.problems.Addf("the name %s is taken; choose another, or remove that cluster with: %s", name, cluster.RemoveCommand(name))
		}
	}
}

func (r *resolver) chooseAddons() {
	clusters := &r.job.Clusters
	fits := func(addon deployers.Addon) bool { return slices.Contains(addon.Deployments, clusters.Deployer.Name) }
	if !r.Addons.Given() {
		clusters.AutoAddons = r.hasBuiltin() && slices.ContainsFunc(r.environment.Addons, fits)
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Addons.Value))) {
		switch addon, err := r.environment.Addon(name); {
		case name == "none" || !r.job.UsesCluster() && !r.Addons.Typed():
		case err != nil:
			r.problems.Add(err)
		case !fits(addon):
			r.problems.Addf("the %s add-on works on %s, not on %s", name, strings.Join(addon.Deployments, ", "), clusters.Deployer.Name)
		case r.job.UsesCluster():
			clusters.Addons = append(clusters.Addons, addon)
		}
	}
}

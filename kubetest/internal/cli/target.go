package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

// clusters decides which clusters the run is about: new ones, kept ones, or one that is not ours.
func (a App) clusters(ctx context.Context, m run.Machine, f *runFlags, c *run.Config, p *problems) {
	c.Clusters = run.Clusters{Nodes: f.nodes, KeepOnFailure: f.keepOnFailure, TTL: f.ttl, Replace: f.scripted}
	if f.down && !f.up && f.cluster == "" && f.kubeconfig != "" {
		f.cluster = keptWith(m, absolute(f.kubeconfig))
	}
	count := min(max(f.clusters, 1), mostClusters)
	names := clusterNames(cmp.Or(f.cluster, "kt-"+ledger.NewID()[1:9]), count)
	if err := ledger.CheckName(names[len(names)-1]); err != nil {
		p.addf("--cluster: %w", err)
		return
	}
	deployer, err := a.deployer(m, f.deployment)
	var kept []ledger.Record
	switch {
	case f.up:
		c.Clusters.Names = names
	case !f.down && !c.HasTests():
	case err == nil && deployer.CanAttach() && f.kubeconfig != "" && f.cluster == "":
		if c.HasTests() || f.scripted {
			c.Clusters.Names = names // the cluster is named by its kubeconfig, not by the ledger
		} else {
			c.Notices = append(c.Notices, "no kept cluster has that kubeconfig, so there is nothing to remove")
		}
	default:
		kept = keptClusters(ctx, m, f, names, c.HasTests(), p)
		switch missed := nearMiss(ctx, m, f); {
		case len(kept) > 0:
			deployer, err = m.DeployerOf(kept[0])
			c.Clusters.Kept = true
			for _, record := range kept {
				c.Clusters.Names = append(c.Clusters.Names, record.Ref.Name)
			}
		case slices.ContainsFunc(*p, isAmbiguity):
		case missed != nil && f.down && (f.scripted || !c.HasTests()):
			p.add(missed)
		case !c.HasTests() && !f.scripted: // scripts can remove a cluster that another machine made
			c.Notices = append(c.Notices, noCluster(f)+", so there is nothing to remove")
		case err == nil && deployer.CanAttach():
			c.Clusters.Names = names
		case f.dryRun:
			c.Clusters.Names, c.Clusters.Kept = names, true
			c.Notices = append(c.Notices, noCluster(f)+"; a real run would need --up")
		case err == nil:
			p.addf("%s; add --up, or test your own with --deployment=existing --kubeconfig=FILE", noCluster(f))
		}
	}
	if err != nil {
		p.add(err)
		return
	}
	c.Clusters.Deployer = deployer
	c.Clusters.Options = a.runOptions(m, f, *c, kept, p)
	if f.up {
		claimNames(ctx, m, &c.Clusters, p)
	}
	if _, takes := findOption(deployer.Options, run.KubeconfigOption); c.Release.Load != nil && (!takes || len(c.Clusters.Names) != 1) {
		p.addf("--save without --up loads a cluster that another run saved; add --test or --down, and --deployment=existing or bash")
	}
	chooseAddons(m, f, c, p)
	if c.CheckLeaks && (!deployer.CanListResources() || !f.up || !f.down || count > 1) {
		p.addf("--check-leaked-resources needs --up and --down of one cluster, on a deployment that can list its cloud's resources")
	}
}

// deployer returns the named deployment, or the default one.
func (a App) deployer(m run.Machine, name string) (run.Deployer, error) {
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
	return "no cluster is up"
}

// claimNames refuses the names that are taken, but for that of a cluster which the run replaces.
func claimNames(ctx context.Context, m run.Machine, clusters *run.Clusters, p *problems) {
	for _, name := range clusters.Names {
		record, err := m.Ledger.Read(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			p.add(err)
		case m.State(ctx, record) == run.Abandoned: // the run clears that away first
		case m.State(ctx, record) != run.InUse && replaces(*clusters, record):
			clusters.Predecessor = true
		default:
			p.addf("the name %s is taken; choose another, or remove that cluster with: kubetest --down --cluster=%s", name, name)
		}
	}
}

func chooseAddons(m run.Machine, f *runFlags, c *run.Config, p *problems) {
	deployment := c.Clusters.Deployer.Name
	if !f.set.Changed("addons") {
		for _, addon := range m.Addons {
			if c.Suite != nil && c.Suite.Source.IsBuiltin() && slices.Contains(addon.Deployments, deployment) {
				c.Clusters.AutoAddons = true
			}
		}
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.addons))) {
		switch addon, err := m.Addon(strings.TrimSpace(name)); {
		case name == "none" || name == "":
		case err != nil:
			p.add(err)
		case !slices.Contains(addon.Deployments, deployment):
			p.addf("the %s add-on works on %s, not on %s", name, strings.Join(addon.Deployments, ", "), deployment)
		case f.up || c.HasTests():
			c.Clusters.Addons = append(c.Clusters.Addons, addon)
		}
	}
}

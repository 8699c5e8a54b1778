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

	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

// clusters decides which clusters the run is about: new ones, kept ones, or one that is not ours.
func (a App) clusters(ctx context.Context, m run.Machine, f *runFlags, c *run.Config, p *problems) {
	c.Clusters = run.Clusters{Nodes: f.nodes, KeepOnFailure: f.keepOnFailure, TTL: f.ttl}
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
		refuseTakenNames(ctx, m, names, p)
	case !f.down && !c.HasTests():
	case err == nil && deployer.CanAttach() && f.kubeconfig != "" && f.cluster == "":
		c.Clusters.Names = names // the cluster is named by its kubeconfig, not by the ledger
	default:
		kept = keptClusters(ctx, m, f, names, c.HasTests(), p)
		switch {
		case len(kept) > 0:
			deployer, err = m.DeployerOf(kept[0])
			c.Clusters.Kept = true
			for _, record := range kept {
				c.Clusters.Names = append(c.Clusters.Names, record.Ref.Name)
			}
		case !c.HasTests():
			c.Notices = append(c.Notices, noCluster(f)+", so there is nothing to remove")
		case err == nil && deployer.CanAttach():
			c.Clusters.Names = names
		case f.dryRun:
			c.Clusters.Names, c.Clusters.Kept = names, true
			c.Notices = append(c.Notices, noCluster(f)+"; a real run would need --up")
		case err == nil && !slices.ContainsFunc(*p, isAmbiguity):
			p.addf("%s; add --up, or test your own with --deployment=existing --kubeconfig=FILE", noCluster(f))
		}
	}
	if err != nil {
		p.add(err)
		return
	}
	c.Clusters.Deployer = deployer
	c.Clusters.Options = a.runOptions(m, f, c.Clusters, kept, p)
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
	return m.Deployer(name)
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

func refuseTakenNames(ctx context.Context, m run.Machine, names []string, p *problems) {
	for _, name := range names {
		record, err := m.Ledger.Read(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			p.add(err)
		case stateOf(ctx, m, record) != abandoned: // the run clears that away first
			p.addf("the name %s is taken; choose another, or remove that cluster with: kubetest --down --cluster=%s", name, name)
		}
	}
}

// keptClusters returns the records that --cluster names or, without it, the only ones kept.
func keptClusters(ctx context.Context, m run.Machine, f *runFlags, names []string, forTests bool, p *problems) []ledger.Record {
	if f.cluster == "" {
		records, err := onlyClusters(ctx, m, f.deployment, len(names), forTests)
		p.add(err)
		return records
	}
	var records []ledger.Record
	var missing []string
	for _, name := range names {
		switch record, err := m.Ledger.Read(name); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
		case err != nil:
			p.add(err)
		case f.deployment != "" && f.deployment != record.Ref.Deployment:
			p.addf("cluster %s was made by %s, not %s; drop --deployment", name, record.Ref.Deployment, f.deployment)
		default:
			records = append(records, record)
		}
	}
	if forTests && len(records) > 0 && len(missing) > 0 {
		p.addf("there is no cluster named %s; see \"kubetest clusters\"", strings.Join(missing, ", "))
	}
	return records
}

// ambiguity is a ledger that does not hold exactly the clusters that a command could mean.
type ambiguity struct{ names []string }

func (a ambiguity) Error() string {
	return fmt.Sprintf("%d clusters are kept; name one with --cluster:\n%s", len(a.names), strings.Join(a.names, "\n"))
}

func isAmbiguity(err error) bool { return errors.As(err, new(ambiguity)) }

// onlyClusters returns the kept clusters if there are count of them, of one deployment, or none.
// Those of live runs do not count, nor, if usable is set, those that are on their way out.
func onlyClusters(ctx context.Context, m run.Machine, deployment string, count int, usable bool) ([]ledger.Record, error) {
	records, err := m.Ledger.List()
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(record ledger.Record) bool {
		state := stateOf(ctx, m, record)
		return deployment != "" && record.Ref.Deployment != deployment || state == inUse || usable && (state == abandoned || state == leaked)
	})
	mixed := slices.ContainsFunc(records, func(r ledger.Record) bool { return r.Ref.Deployment != records[0].Ref.Deployment })
	if len(records) == 0 || len(records) == count && !mixed {
		return records, nil
	}
	var several ambiguity
	for _, record := range records {
		several.names = append(several.names, fmt.Sprintf("  %s (%s)", record.Ref.Name, record.Ref.Deployment))
	}
	return nil, several
}

func chooseAddons(m run.Machine, f *runFlags, c *run.Config, p *problems) {
	deployment := c.Clusters.Deployer.Name
	if !f.set.Changed("addons") {
		for _, addon := range m.Addons {
			if c.Suite != nil && c.Suite.IsBuiltin() && slices.Contains(addon.Deployments, deployment) {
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

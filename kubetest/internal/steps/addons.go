package steps

import (
	"context"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// addons installs those that were asked for and, if auto is set, those that are implied.
func (m maker) addons(site *Site, auto bool) runner.Runnable {
	c := site.Cluster
	var names []string
	for _, addon := range c.Addons {
		names = append(names, addon.Name)
	}
	if auto {
		names = append(names, "the add-ons that the selected specs need")
	}
	return runner.Runnable{
		Name: "Addons", Limit: site.Timeouts.ForUp(), Describe: runner.Does("install %s", strings.Join(names, ", ")),
		If:  func(runner.Status) bool { return c.Usable() && len(c.MissingAddons(m.implied(c))) > 0 },
		Run: func(ctx context.Context, t runner.Task) error { return c.InstallAddons(ctx, t, m.implied(c)) },
	}
}

// impliedAddons returns the add-ons whose feature a planned test is labelled with.
func (p *Planner) impliedAddons(c *cluster.Handle) (implied []deployers.Addon) {
	if !p.Job.Clusters.AutoAddons || p.tests.plan == nil {
		return nil
	}
	tests := p.tests.plan.Tests()
	for _, addon := range p.Environment.Addons {
		needs := func(test events.Test) bool {
			return slices.Contains(test.Labels, "Feature:"+addon.Feature) || slices.Contains(test.Labels, "Needs:"+addon.Feature)
		}
		if slices.Contains(addon.Deployments, c.Deployer.Name) && slices.ContainsFunc(tests, needs) {
			implied = append(implied, addon)
		}
	}
	return implied
}

package steps

import (
	"context"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func addons(r *job.Run, c *cluster.Cluster) runner.Step {
	var names []string
	for _, addon := range c.Addons {
		names = append(names, addon.Name)
	}
	if r.Job.Clusters.AutoAddons {
		names = append(names, "the add-ons that the selected specs need")
	}
	return runner.Step{
		Name: "Addons", Limit: r.Job.Timeouts.ForUp(), Describe: runner.Does("install %s", strings.Join(names, ", ")),
		If:  func() bool { return c.Usable() && len(c.MissingAddons(impliedAddons(r, c))) > 0 },
		Run: func(ctx context.Context, t runner.Task) error { return c.InstallAddons(ctx, t, impliedAddons(r, c)) },
	}
}

// impliedAddons returns the add-ons whose feature a planned test is labelled with.
func impliedAddons(r *job.Run, c *cluster.Cluster) (implied []deployers.Addon) {
	if !r.Job.Clusters.AutoAddons || r.Tests == nil {
		return nil
	}
	tests := r.Tests.Tests()
	for _, addon := range r.Environment.Addons {
		needs := func(test events.Test) bool {
			return slices.Contains(test.Labels, "Feature:"+addon.Feature) || slices.Contains(test.Labels, "Needs:"+addon.Feature)
		}
		if slices.Contains(addon.Deployments, c.Deployer.Name) && slices.ContainsFunc(tests, needs) {
			implied = append(implied, addon)
		}
	}
	return implied
}

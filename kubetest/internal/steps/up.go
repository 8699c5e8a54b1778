package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// maker makes the steps that create or reach a cluster.
type maker struct {
	// implied returns the add-ons that the planned tests need on a cluster.
	implied func(*cluster.Handle) []deployers.Addon
	// spares is how many to leave for the next run. With 0, none is taken either.
	spares int
	// fresh says that this very run takes the next spare.
	fresh bool
	// watches says that there are steps whose failures need evidence.
	watches bool
}

func (m maker) prepare(site *Site) runner.Runnable {
	does := "take the name, lease a project if one is needed, and check that Up can work"
	if m.spares > 0 {
		does = "take a spare if one fits, and leave a new one; else " + does
	}
	return runner.Runnable{
		Name: "Prepare", Cluster: site.Cluster.Name(), Limit: site.Timeouts.ForUp(),
		Describe: func() runner.Description { return runner.Description{Does: does}.With(site.Scripts("").Prepare...) },
		Run: func(ctx context.Context, t runner.Task) error {
			if taken, err := m.takeSpare(ctx, t, site.Cluster); taken || err != nil {
				return err
			}
			return site.Cluster.Prepare(ctx, t)
		},
	}
}

func (m maker) up(site *Site) runner.Runnable {
	c := site.Cluster
	return runner.Runnable{
		Name: "Up", Limit: site.Timeouts.ForUp(),
		Describe: func() runner.Description {
			does := fmt.Sprintf("create a cluster with %s, within %v%s", c.Deployer.Name, site.Timeouts.Up, describeOptions(c))
			return runner.Description{Does: does}.With(site.Scripts("").Up...)
		},
		Run: func(ctx context.Context, t runner.Task) error {
			wasSpare := c.Record().Phase == ledger.Up
			if err := c.Up(ctx, t, m.implied(c)); err != nil {
				return err
			}
			m.reached(ctx, t, site)
			m.leaveSpare(ctx, t, site, wasSpare)
			return nil
		},
	}
}

func (m maker) attach(site *Site) runner.Runnable {
	c := site.Cluster
	return runner.Runnable{
		Name: "Attach", Limit: site.Timeouts.ForUp(),
		Describe: func() runner.Description {
			return runner.Description{Does: "reach the cluster with " + c.Deployer.Name + describeOptions(c)}
		},
		Run: func(ctx context.Context, t runner.Task) error {
			err := c.Attach(ctx, t)
			if err == nil {
				m.reached(ctx, t, site)
			}
			return err
		},
	}
}

// isUp checks a kept cluster. watch says that no later step begins to gather evidence.
func (m maker) isUp(site *Site, watch bool) runner.Runnable {
	c := site.Cluster
	return runner.Runnable{
		Name: "IsUp", Describe: runner.Does("check that the API server answers"),
		Run: func(ctx context.Context, t runner.Task) error {
			c.Extend(ctx, site.Timeouts.Whole())
			if err := c.Check(ctx, t); err != nil {
				return err
			}
			creditVersion(ctx, t, c)
			if watch {
				m.watch(ctx, t, site)
			}
			return nil
		},
	}
}

// reached begins to gather evidence, and credits the run to the version that the cluster has.
func (m maker) reached(ctx context.Context, t runner.Task, site *Site) {
	m.watch(ctx, t, site)
	creditVersion(ctx, t, site.Cluster)
}

func (m maker) watch(ctx context.Context, t runner.Task, site *Site) {
	if m.watches {
		watchEvidence(ctx, t, site)
	}
}

func creditVersion(ctx context.Context, t runner.Task, c *cluster.Handle) {
	if asked, err := c.Build.Resolve(ctx, t); err == nil && cluster.Differ(asked.Version, c.Version()) {
		RecordVersion(t, release.Release{Version: c.Version()})
	}
}

func describeOptions(c *cluster.Handle) string {
	var settings []string
	for key, value := range c.Ref().Options {
		settings = append(settings, key+"="+value)
	}
	if len(settings) == 0 {
		return ""
	}
	slices.Sort(settings)
	return " (" + strings.Join(settings, ", ") + ")"
}

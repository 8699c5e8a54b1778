package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Prepare takes a spare, or else checks that Up can work.
func Prepare(r *job.Run, c *cluster.Cluster) runner.Step {
	does := "take the name, lease a project if one is needed, and check that Up can work"
	if r.Job.Clusters.Spare {
		does = "take a spare if one fits, and leave a new one; else " + does
	}
	return runner.Step{
		Name: "Prepare", Limit: r.Job.Timeouts.ForUp(),
		Describe: func() runner.Description { return runner.Description{Does: does}.With(Scripts(r, c, "").Prepare...) },
		Run: func(ctx context.Context, t runner.Task) error {
			if taken, err := takeSpare(ctx, r, t, c); taken || err != nil {
				return err
			}
			return c.Prepare(ctx, t)
		},
	}
}

func up(r *job.Run, c *cluster.Cluster) runner.Step {
	return runner.Step{
		Name: "Up", Limit: r.Job.Timeouts.ForUp(),
		Describe: func() runner.Description {
			does := fmt.Sprintf("create a cluster with %s, within %v%s", c.Deployer.Name, r.Job.Timeouts.Up, describeOptions(c))
			return runner.Description{Does: does}.With(Scripts(r, c, "").Up...)
		},
		Run: func(ctx context.Context, t runner.Task) error {
			if err := c.Up(ctx, t, impliedAddons(r, c)); err != nil {
				return err
			}
			reached(ctx, r, t, c)
			leaveSpare(ctx, r, t, c)
			return nil
		},
	}
}

func attach(r *job.Run, c *cluster.Cluster) runner.Step {
	return runner.Step{
		Name: "Attach", Limit: r.Job.Timeouts.ForUp(),
		Describe: func() runner.Description {
			return runner.Description{Does: "reach the cluster with " + c.Deployer.Name + describeOptions(c)}
		},
		Run: func(ctx context.Context, t runner.Task) error {
			err := c.Attach(ctx, t)
			if err == nil {
				reached(ctx, r, t, c)
			}
			return err
		},
	}
}

func isUp(r *job.Run, c *cluster.Cluster) runner.Step {
	return runner.Step{
		Name: "IsUp", Describe: runner.Does("check that the API server answers"),
		Run: func(ctx context.Context, t runner.Task) error {
			c.Extend(ctx, r.Job.Timeouts.Whole())
			if err := c.Check(ctx, t); err != nil {
				return err
			}
			// Before the cluster is watched, or containers that the new rules start would be reported as waiting.
			if !c.Spec.Simulate.IsZero() {
				if err := c.Simulate(ctx, t, c.Spec.Simulate); err != nil {
					return err
				}
			}
			reached(ctx, r, t, c)
			if c.SetUp != "" && c.SetUp != c.Record().SetUp {
				if err := c.Amend(ctx, func(record *ledger.Record) { record.SetUp = c.SetUp }); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// reached begins to gather evidence, and credits the run to the version that the cluster has.
func reached(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster) {
	watchEvidence(ctx, r, c)
	if asked, err := r.Resolve(ctx, t, c.Build); err == nil && cluster.Differ(asked.Version, c.Version()) {
		RecordVersion(r, release.Release{Version: c.Version()})
	}
}

// Scripts returns, for --dry-run, what a deployer made of scripts would run. logDir may be "".
func Scripts(r *job.Run, c *cluster.Cluster, logDir string) deployers.Commands {
	commander, ok := cluster.As[deployers.Commander](c, r.Environment.SilentHost())
	if !ok {
		return deployers.Commands{}
	}
	want := c.Spec
	want.Version, want.VersionChosen = r.Job.Release.Extract.Version(), r.Job.Release.Chosen
	return commander.Commands(c.Ref(), want, cmp.Or(logDir, r.Dir()))
}

func describeOptions(c *cluster.Cluster) string {
	options := c.Ref().Options
	var settings []string
	for key := range maps.Keys(options) {
		settings = append(settings, key+"="+options[key])
	}
	if len(settings) == 0 {
		return ""
	}
	slices.Sort(settings)
	return " (" + strings.Join(settings, ", ") + ")"
}

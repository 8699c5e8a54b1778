package steps

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// UpgradeLabel marks the tests that ask for the upgrade themselves.
const UpgradeLabel = "Feature:Upgrade"

// Upgrade moves the cluster to a later version.
type Upgrade struct {
	Version          string `yaml:"upgrade" help:"the Kubernetes version to upgrade the cluster to, as for extract"`
	ControlPlaneOnly bool   `yaml:"control-plane-only,omitempty" help:"leave the nodes at their version"`

	build *cluster.Build
	// begun holds a func() error for the ID of each cluster that the upgrade has begun on.
	begun sync.Map
}

func (a *Upgrade) Title() string { return "upgrade to " + a.Version }
func (a *Upgrade) IsTest() bool  { return false }

func (a *Upgrade) Check(j job.Job, _ job.Step) error {
	if a.Version == "" {
		return errors.New("it names no version; give one, such as " + release.DefaultVersion)
	}
	if _, err := release.ParseExtract(a.Version); err != nil {
		return err
	}
	if deployer := j.Clusters.Deployer; deployer.New != nil && !cluster.Can[deployers.Upgrader](deployer, j.Clusters.Options) {
		return fmt.Errorf("the %s deployer cannot upgrade a cluster; use local, kind or a cloud", deployer.Name)
	}
	return nil
}

func (a *Upgrade) target() *cluster.Build {
	if a.build == nil {
		extract, _ := release.ParseExtract(a.Version) // Check has passed it
		a.build = cluster.NewBuild(extract)
	}
	return a.build
}

func (a *Upgrade) Stage(r *job.Run, s job.Step, clusters []*cluster.Cluster) runner.Stage {
	return job.Each(clusters, func(c *cluster.Cluster) runner.Step {
		step := a.step(r, s, c)
		step.If = func() bool {
			_, begun := a.begun.Load(c.Ref().ID)
			return !begun
		}
		return once(r, s, c, step)
	})
}

func (a *Upgrade) step(r *job.Run, s job.Step, c *cluster.Cluster) runner.Step {
	limit, part, target := s.Limit(), "the control plane, then the nodes one at a time,", a.target()
	if limit.Time == 0 {
		limit = r.Job.Timeouts.ForUp()
	}
	if a.ControlPlaneOnly {
		part = "the control plane"
	}
	return runner.Step{
		Name: s.Name, Cluster: c.Name(), Limit: limit, Describe: runner.Does("upgrade %s to %s", part, a.Version),
		Run: func(ctx context.Context, t runner.Task) error {
			from := c.Version()
			if err := c.Upgrade(ctx, t, target, a.ControlPlaneOnly); err != nil {
				return err
			}
			r.Metadata("upgraded-from", from)
			return nil
		},
	}
}

// offeredUpgrade lets the test step before an upgrade ask for it, so that it happens once, inside that step.
func offeredUpgrade(ctx context.Context, r *job.Run, t runner.Task, before job.Step, c *cluster.Cluster) *deployers.PlannedUpgrade {
	steps := r.Job.Steps
	for i, s := range steps[min(1, len(steps)):] {
		a, ok := s.Action.(*Upgrade)
		if !ok || steps[i].Name != before.Name {
			continue
		}
		target, _ := r.Resolve(ctx, t, a.target()) // fetchUpgrades has done so already
		id := c.Ref().ID
		// The step's context, not the request's, lets the upgrade outlive a suite that gave up on it.
		upgrade := sync.OnceValue(func() error {
			err := r.RunStep(ctx, a.step(r, s, c))
			if err != nil {
				r.StopWork(fmt.Errorf("%s failed", s.Name))
			}
			return err
		})
		return &deployers.PlannedUpgrade{Version: target.Version, ControlPlaneOnly: a.ControlPlaneOnly, Run: func(context.Context) error {
			a.begun.Store(id, upgrade)
			return upgrade()
		}}
	}
	return nil
}

// awaitUpgrades returns when those that a test step asked for are over.
func awaitUpgrades(r *job.Run) {
	for _, s := range r.Job.Steps {
		if a, ok := s.Action.(*Upgrade); ok {
			for _, upgrade := range a.begun.Range {
				_ = upgrade.(func() error)() // its step has the failure
			}
		}
	}
}

// fetchUpgrades refuses an upgrade that cannot work, and gets its binaries, before a cluster is paid for.
func fetchUpgrades(r *job.Run) runner.Stage {
	var targets []*cluster.Build
	for _, s := range r.Job.AllSteps() {
		if a, ok := s.Action.(*Upgrade); ok {
			targets = append(targets, a.target())
		}
	}
	return when(len(targets) > 0 && len(r.Clusters) > 0, runner.Step{
		Name: "ExtractUpgrades", Describe: runner.Does("check the versions to upgrade to, and get their binaries"),
		Run: func(ctx context.Context, t runner.Task) error {
			c := r.Clusters[0]
			from, err := r.Resolve(ctx, t, c.Build)
			if !from.Chosen && len(c.BinaryNames()) == 0 || r.Job.Clusters.Origin == job.Kept {
				from.Version = "" // the cluster's own is checked when its turn comes
			}
			for i := 0; err == nil && i < len(targets); i++ {
				var to release.Release
				if to, err = r.Resolve(ctx, t, targets[i]); err == nil {
					err = cluster.CheckUpgrade(from.Version, to.Version)
				}
				if from = to; err == nil {
					_, err = r.Binaries(ctx, t, targets[i], c.BinaryNames()...)
				}
			}
			return err
		},
	})
}

package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// upgrade is an Upgrade step of a run.
type upgrade struct {
	step   job.Step
	action *Upgrade
	target *cluster.Build
	// begun holds a func() error for the ID of each cluster on which tests have asked for it.
	begun sync.Map
}

func upgradesOf(steps []job.Step, fetcher release.Fetcher) (all []*upgrade) {
	for _, s := range steps {
		if action, ok := s.Action.(*Upgrade); ok {
			extract, _ := release.ParseExtract(action.Version) // Check has passed it
			all = append(all, &upgrade{step: s, action: action, target: cluster.NewBuild(fetcher, extract)})
		}
	}
	return all
}

// findUpgrade returns nil if the step is none.
func findUpgrade(all []*upgrade, s job.Step) *upgrade {
	if at := slices.IndexFunc(all, func(u *upgrade) bool { return u.step.Name == s.Name }); at >= 0 {
		return all[at]
	}
	return nil
}

// on returns the step for one cluster, which is left out if the tests before it have asked for it.
func (u *upgrade) on(site *Site) runner.Runnable {
	c, limit, part := site.Cluster, u.step.Limit(), "the control plane, then the nodes one at a time,"
	if limit.Time == 0 {
		limit = site.Timeouts.ForUp()
	}
	if u.action.ControlPlaneOnly {
		part = "the control plane"
	}
	return runner.Runnable{
		Name: u.step.Name, Cluster: c.Name(), Limit: limit, Describe: runner.Does("upgrade %s to %s", part, u.action.Version),
		If: func(runner.Status) bool {
			_, begun := u.begun.Load(c.Ref().ID)
			return !begun
		},
		Run: func(ctx context.Context, t runner.Task) error {
			from := c.Version()
			if err := c.Upgrade(ctx, t, u.target, u.action.ControlPlaneOnly); err != nil {
				return err
			}
			t.Metadata("upgraded-from", from)
			return nil
		},
	}
}

// offer lets the tests before an upgrade ask for it, so that it happens once, inside their step. u may be nil.
func (u *upgrade) offer(ctx context.Context, t runner.Task, site *Site) *deployers.PlannedUpgrade {
	if u == nil {
		return nil
	}
	target, _ := u.target.Resolve(ctx, t) // fetchUpgrades has done so already
	id, step := site.Cluster.Ref().ID, u.on(site)
	step.If = nil
	// The step's context, not the request's, lets the upgrade outlive a suite that gave up on it.
	run := sync.OnceValue(func() error { return t.RunStep(ctx, step) })
	return &deployers.PlannedUpgrade{
		Version: target.Version, ControlPlaneOnly: u.action.ControlPlaneOnly,
		Run: func(context.Context) error {
			u.begun.Store(id, run)
			return run()
		},
	}
}

// await returns when the upgrades that tests asked for are over. u may be nil.
func (u *upgrade) await() {
	if u != nil {
		for _, run := range u.begun.Range {
			_ = run.(func() error)() // its step has the failure
		}
	}
}

// fetchUpgrades refuses an upgrade that cannot work, and gets its binaries, before a cluster is paid for.
func fetchUpgrades(all []*upgrade, sites []*Site, kept bool) runner.Stage {
	return when(len(all) > 0 && len(sites) > 0, runner.Runnable{
		Name: "ExtractUpgrades", Describe: runner.Does("check the versions to upgrade to, and get their binaries"),
		Run: func(ctx context.Context, t runner.Task) error {
			c := sites[0].Cluster
			from, err := c.Build.Resolve(ctx, t)
			if !from.Chosen && len(c.BinaryNames()) == 0 || kept {
				from.Version = "" // the cluster's own is checked when its turn comes
			}
			for i := 0; err == nil && i < len(all); i++ {
				var to release.Release
				if to, err = all[i].target.Resolve(ctx, t); err == nil {
					nodesFollow := i > 0 && all[i-1].action.ControlPlaneOnly && !all[i].action.ControlPlaneOnly
					err = cluster.CheckUpgrade(from.Version, to.Version, nodesFollow)
				}
				if err == nil {
					_, err = all[i].target.Binaries(ctx, t, c.BinaryNames()...)
				}
				from = to
			}
			return err
		},
	})
}

package steps

import (
	"context"
	"maps"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// setUp returns what makes clusters that are up ready for the first test. first says that they are the run's first.
func (p *Planner) setUp(sites []*Site, first bool) []runner.Stage {
	j := p.Job
	addons := each(sites, func(site *Site) runner.Runnable { return p.maker.addons(site, j.Clusters.AutoAddons) })
	stages := sequence(
		when(len(j.Clusters.Addons) > 0 || j.Clusters.AutoAddons, addons...),
		when(p.images.exist(), each(sites, p.loadImages)...),
	)
	for _, s := range j.SetUp {
		stages = append(stages, p.layeredStage(s, nil, sites, true))
		if first {
			stages = append(stages, p.rebuildAfter(s, sites)...)
		}
	}
	return append(stages, each(sites, p.images.prove))
}

// layeredStage is stage, for steps that the ledger may have to know of.
func (p *Planner) layeredStage(s job.Step, earlier []job.Step, sites []*Site, setUp bool) runner.Stage {
	stage := p.stage(s, earlier, sites)
	if !isLayered(s) {
		return stage
	}
	for i, site := range sites {
		if _, runs := s.Action.(*RunCommand); runs {
			stage[i] = before(stage[i], p.tests.outdate)
		}
		stage[i] = p.stack.layered(site, s, setUp, stage[i])
	}
	return stage
}

// rebuildAfter returns the stages that build the images again from the files as a run step left them.
func (p *Planner) rebuildAfter(s job.Step, sites []*Site) []runner.Stage {
	if _, runs := s.Action.(*RunCommand); !runs || !p.images.exist() {
		return nil
	}
	build := p.images.build(sites)
	build.If = func(runner.Status) bool {
		return slices.ContainsFunc(sites, func(site *Site) bool { return !site.kept[s.Name] })
	}
	load := each(sites, func(site *Site) runner.Runnable {
		step := p.loadImages(site)
		step.If = func(runner.Status) bool {
			// On real nodes, the command may have given an image's name to another, as "kind load" does.
			_, hasNodes := cluster.As[deployers.ImageResolver](site.Cluster, deployers.Host{})
			return hasNodes && !site.kept[s.Name] || !maps.Equal(site.Cluster.Record().Images, p.images.ids())
		}
		step.Describe = nil
		return step
	})
	return renamed(" after "+s.Name, sequence(runner.Stage{build}, load))
}

// loadImages keeps the record true of the images that the cluster has, also if loading them is cut short.
func (p *Planner) loadImages(site *Site) runner.Runnable {
	step, c := p.images.load(site), site.Cluster
	load := step.Run
	step.Run = func(ctx context.Context, t runner.Task) error {
		ids := p.images.ids()
		if maps.Equal(c.Record().Images, ids) {
			return load(ctx, t)
		}
		unknown := maps.Clone(ids)
		for name := range unknown {
			unknown[name] = ""
		}
		if err := c.Amend(ctx, func(record *ledger.Record) { record.Images = unknown }); err != nil {
			return err
		}
		if err := load(ctx, t); err != nil {
			return err
		}
		return c.Amend(ctx, func(record *ledger.Record) { record.Images = ids })
	}
	return step
}

// before has a step make a call when it begins.
func before(step runner.Runnable, call func()) runner.Runnable {
	run := step.Run
	step.Run = func(ctx context.Context, t runner.Task) error {
		call()
		return run(ctx, t)
	}
	return step
}

package steps

import (
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Plan orders the steps of a run. Making its stages does no I/O.
type Plan struct {
	run       *job.Run
	resources resourceLists
}

// NewPlan returns the plan of a run.
func NewPlan(r *job.Run) *Plan { return &Plan{run: r, resources: resourceLists{}} }

// Build returns the first stages of Work, which need no cluster.
func (p *Plan) Build() []runner.Stage {
	r, j := p.run, p.run.Job
	return sequence(when(usesBucket(j), checkBucket(r)), when(j.Release.Builds(), build(r)), when(j.Release.Stage != nil, stage(r)))
}

// Work returns the stages up to the last test.
func (p *Plan) Work() []runner.Stage {
	r, j := p.run, p.run.Job
	creates, origin := j.Clusters.Creates(), j.Clusters.Origin
	// Upstream's suite follows the version of the cluster, which must be known first.
	listing, late := selectSpecs(r), followsServer(j)
	known := creates || j.Release.Chosen

	w := job.Work{
		Build:  p.Build(),
		Fetch:  slices.Concat(extract(r), fetchUpgrades(r)),
		Select: when(!late, listing...),
	}
	if origin == job.Replaced {
		for _, c := range r.Clusters {
			w.Prepare = append(w.Prepare, remove(r, c, " Previous")...)
		}
	}
	w.Prepare = append(w.Prepare, when(needsPrepare(j), p.each(Prepare)...), when(late && known, listing...))
	w.Create = sequence(
		p.listResources(listBefore),
		slices.Concat(when(creates, p.each(up)...), when(origin == job.Attached, p.each(attach)...),
			when(origin == job.Kept && j.UsesCluster(), p.each(isUp)...), when(len(j.Images) > 0, buildImages(r))),
		when(late && !known, listing...),
	)
	w.SetUp = append(setUp(r, r.Clusters), p.listResources(listUp))
	for _, s := range j.Steps {
		w.Test = append(w.Test, s.Action.Stage(r, s, r.Clusters))
	}
	if j.Extension != nil {
		j.Extension.ExtendWork(r, &w)
	}
	return w.Stages()
}

// Teardown returns every stage that may be needed once the work is over, with the cleanups recorded by then.
func (p *Plan) Teardown() []runner.Stage {
	r, j := p.run, p.run.Job
	t := job.Teardown{
		Dump: sequence(p.each(finalDump)),
		Down: sequence(
			p.listResources(listDown),
			p.each(tearDown),
			when(j.Clusters.Creates() && !j.Down && j.Release.Save != nil, save(r)),
			p.listResources(listAfter),
			p.diffResources(),
			when(j.Release.Publish != nil, publish(r)),
		),
		Last: lastCleanups(r),
	}
	for _, c := range r.Clusters {
		t.CleanUp = append(t.CleanUp, finalCleanups(r, c)...)
	}
	if j.Extension != nil {
		j.Extension.ExtendTeardown(r, &t)
	}
	return t.Stages()
}

func (p *Plan) each(step func(*job.Run, *cluster.Cluster) runner.Step) runner.Stage {
	return job.Each(p.run.Clusters, func(c *cluster.Cluster) runner.Step { return step(p.run, c) })
}

func needsPrepare(j job.Job) bool {
	deployer, options := j.Clusters.Deployer, j.Clusters.Options
	checked := cluster.Can[deployers.Preflighter](deployer, options) || cluster.Can[deployers.Leaser](deployer, options)
	return j.Clusters.Creates() && (checked || j.CheckLeaks || j.Clusters.Spare) || j.Clusters.Origin == job.Attached && checked
}

// when returns a stage of the steps, or an empty one.
func when(wanted bool, steps ...runner.Step) runner.Stage {
	if !wanted {
		return nil
	}
	return steps
}

func sequence(stages ...runner.Stage) []runner.Stage { return stages }

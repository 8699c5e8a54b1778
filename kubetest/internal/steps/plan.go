package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Work is the part of a run that a signal, the timeout or a failure ends early.
type Work struct {
	// Build makes Kubernetes from its source.
	Build []runner.Stage
	// Fetch gets Kubernetes, while Select lists the tests.
	Fetch, Select runner.Stage
	// Prepare checks that the clusters can be made, and Create makes or reaches them.
	Prepare, Create []runner.Stage
	SetUp, Test     []runner.Stage
}

// Teardown is the part of a run that follows whatever became of the Work.
type Teardown struct {
	// Dump comes first, since a cleanup removes evidence.
	Dump, CleanUp, Down, Last []runner.Stage
}

// Extension changes a run's plan for a front end that has steps of its own. It does no I/O.
type Extension interface {
	job.Extension
	ExtendWork(*Planner, *Work)
	ExtendTeardown(*Planner, *Teardown)
}

// Inputs is what a plan is made from.
type Inputs struct {
	Job         job.Job
	Environment cluster.Environment
	// Build is the job's Kubernetes.
	Build    *cluster.Build
	Clusters []*cluster.Handle
	// Dir is the run directory, or "" if there is none.
	Dir string
	// Journal is nil if the plan is only described.
	Journal *ledger.Journal
}

// Planner orders the steps of a run, and gives each what it needs. Making its stages does no I/O.
type Planner struct {
	Inputs
	Sites []*Site

	tests    *Tests
	images   *Images
	upgrades []*upgrade
	stack    *stack
	maker    maker
	account  *account
}

// NewPlanner returns the planner of a run that has done nothing.
func NewPlanner(in Inputs) *Planner {
	j, cacheDir := in.Job, in.Environment.Fetcher.CacheDir
	workDir, sockets := "", ""
	if in.Journal != nil {
		workDir, sockets = in.Journal.WorkDir(), in.Journal.Sockets
	}
	p := &Planner{
		Inputs: in, tests: NewTests(j, in.Build, cacheDir, sockets), account: newAccount(),
		images:   newImages(j, in.Clusters, cacheDir),
		upgrades: upgradesOf(j.AllSteps(), in.Environment.Fetcher),
	}
	for _, c := range in.Clusters {
		site := &Site{Cluster: c, Env: j.Env, Dir: in.Dir, WorkDir: workDir, Timeouts: j.Timeouts, several: len(in.Clusters) > 1}
		if j.Clusters.Recorded() { // its deployer may not be the job's
			site.Timeouts.Down = max(site.Timeouts.Down, c.Deployer.DownTime)
		}
		for _, source := range j.Images {
			site.imageNames = append(site.imageNames, source.Name)
		}
		site.images = p.images.forNewCluster()
		p.Sites = append(p.Sites, site)
	}
	if len(in.Clusters) > 0 {
		p.tests.server = in.Clusters[0].ServerVersion
	}
	p.stack = newStack(j, in.Environment, p.images)
	p.maker = maker{implied: p.impliedAddons, watches: len(j.AllSteps()) > 0, fresh: j.Tests.Fresh}
	if j.Clusters.Spare {
		p.maker.spares = len(in.Clusters)
	}
	return p
}

// BuildStages returns the first stages of the work, which need no cluster.
func (p *Planner) BuildStages() []runner.Stage {
	j := p.Job
	return sequence(
		when(usesBucket(j), checkBucket(p.Environment.Fetcher.Store, j.Timeouts)),
		when(j.Release.Builds(), buildKubernetes(p.Build, j.Release)),
		when(j.Release.Stage != nil, stageBuild(p.Build, j.Release.Stage)),
	)
}

// Work returns the stages up to the last test.
func (p *Planner) Work() []runner.Stage {
	j := p.Job
	creates, origin := j.Clusters.Creates(), j.Clusters.Origin
	// Upstream's suite follows the version of the cluster, which must be known first.
	listing, late := p.tests.selectStage(), p.tests.followsServer()
	known := creates || j.Release.Chosen
	// A job that only upgrades a kept cluster leaves its set-up as it is.
	compares := origin == job.Kept && (j.HasTests() || len(j.SetUp) > 0 || len(j.Images) > 0)
	isUp := func(site *Site) runner.Runnable { return p.maker.isUp(site, !compares) }

	w := Work{
		Build:  p.BuildStages(),
		Fetch:  slices.Concat(extract(p.Build, j.Release, p.Sites, creates), fetchUpgrades(p.upgrades, p.Sites, origin == job.Kept)),
		Select: slices.Concat(when(!late, listing...), readManifests(j, p.Sites)),
	}
	if origin == job.Replaced {
		for _, site := range p.Sites {
			w.Prepare = append(w.Prepare, remove(site, " Previous")...)
		}
	}
	prepares := creates && p.preparesUp() || origin == job.Attached && checksUp(j.Clusters.Request)
	w.Prepare = append(w.Prepare, when(prepares, each(p.Sites, p.Prepare)...), when(late && known, listing...))
	w.Create = sequence(
		p.listResources(listBefore),
		slices.Concat(
			when(creates, each(p.Sites, p.maker.up)...),
			when(origin == job.Attached, each(p.Sites, p.maker.attach)...),
			when(origin == job.Kept && j.UsesCluster(), each(p.Sites, isUp)...),
			when(p.images.exist(), p.images.build(p.Sites)),
		),
		when(late && !known, listing...),
		when(compares && len(p.Sites) > 0, p.stack.compare(p.Sites, p.maker.watch)),
	)
	w.SetUp = append(p.setUp(p.Sites, true), p.listResources(listUp))
	w.Test = p.testStages()
	if j.Extension != nil {
		j.Extension.(Extension).ExtendWork(p, &w)
	}
	return slices.Concat(w.Build, sequence(slices.Concat(w.Fetch, w.Select)), w.Prepare, w.Create, w.SetUp, w.Test)
}

// testStages returns those from the first test on.
func (p *Planner) testStages() (stages []runner.Stage) {
	for i, s := range p.Job.Steps {
		stage := p.layeredStage(s, p.Job.Steps[:i], p.Sites, false)
		for at := range stage {
			stage[at] = before(stage[at], func() { p.stack.share(p.Sites) })
		}
		stages = append(stages, stage)
		if rebuild := p.rebuildAfter(s, p.Sites); rebuild != nil {
			stages = slices.Concat(stages, rebuild, renamed(" after "+s.Name, sequence(each(p.Sites, p.images.prove))))
		}
	}
	return stages
}

// BringUp returns the stages that create clusters and set them up, once their Kubernetes is at hand.
func (p *Planner) BringUp(sites []*Site) []runner.Stage {
	return append(sequence(when(p.preparesUp(), each(sites, p.Prepare)...), each(sites, p.maker.up)), p.setUp(sites, false)...)
}

// Prepare returns the step that takes a spare, or else checks that Up can work.
func (p *Planner) Prepare(site *Site) runner.Runnable { return p.maker.prepare(site) }

func (p *Planner) preparesUp() bool {
	return checksUp(p.Job.Clusters.Request) || p.Job.CheckLeaks || p.Job.Clusters.Spare
}

func checksUp(r cluster.Request) bool {
	return cluster.Can[deployers.Preflighter](r.Deployer, r.Options) || cluster.Can[deployers.Leaser](r.Deployer, r.Options)
}

// stage returns what runs for one of the job's steps. earlier holds those that come between the set-up and it.
func (p *Planner) stage(s job.Step, earlier []job.Step, sites []*Site) runner.Stage {
	switch action := s.Action.(type) {
	case Change:
		return each(sites, func(site *Site) runner.Runnable { return action.On(site, s) })
	case Script:
		return each(sites, func(site *Site) runner.Runnable { return action.Runnable(site, p.tests) })
	case *Upgrade:
		return each(sites, findUpgrade(p.upgrades, s).on)
	case testAction:
		step := &testStep{tests: p.tests, step: s, action: action, sites: sites}
		if later := p.Job.Steps[len(earlier)+1:]; len(later) > 0 {
			step.upgrade = findUpgrade(p.upgrades, later[0])
		}
		if p.Job.Tests.Fresh {
			step.renewal = func(site *Site) (removal, creation []runner.Stage) { return p.renewal(site, earlier) }
		}
		return runner.Stage{step.runnable()}
	default:
		panic(fmt.Sprintf("%T is no kind of step", action))
	}
}

// EndWork records as not run the tests that the work never came to, for a reason that may be nil, and stops what watches the clusters.
func (p *Planner) EndWork(ctx context.Context, t runner.Task, blocked error) {
	if blocked != nil {
		p.tests.abandon(ctx, t, blocked)
	}
	for _, site := range p.Sites {
		site.End(context.WithoutCancel(ctx))
	}
	tests := p.Job.Tests
	whole := tests.Selection.IsZero() && tests.Shard.Count <= 1 && tests.Nothing == ""
	p.images.report(t, p.Dir, blocked == nil && p.Job.HasTests(), whole)
}

// Teardown returns every stage that may be needed once the work is over, with the cleanups that the clusters have by then.
// deferred are those of the run itself.
func (p *Planner) Teardown(deferred []ledger.Cleanup) []runner.Stage {
	j, tests := p.Job, p.Job.HasTests()
	t := Teardown{
		Dump: sequence(each(p.Sites, func(site *Site) runner.Runnable { return finalDump(site, tests, j.Down) })),
		Down: sequence(
			p.listResources(listDown),
			each(p.Sites, tearDown),
			each(p.Sites, finalImages),
			when(j.Clusters.Creates() && !j.Down && j.Release.Save != nil, save(p.Clusters, j.Release.Save, j.Timeouts)),
			p.listResources(listAfter),
			when(j.CheckLeaks, each(p.Sites, p.account.diff)...),
			when(j.Release.Publish != nil, publish(p.Build, p.Clusters, j.Release.Publish, j.Timeouts)),
		),
		Last: lastCleanups(p.Sites, deferred),
	}
	for _, site := range p.Sites {
		t.CleanUp = append(t.CleanUp, finalCleanups(site)...)
	}
	if j.Extension != nil {
		j.Extension.(Extension).ExtendTeardown(p, &t)
	}
	return slices.Concat(t.Dump, t.CleanUp, t.Down, t.Last)
}

func (p *Planner) listResources(at moment) runner.Stage {
	return when(p.Job.CheckLeaks, each(p.Sites, func(site *Site) runner.Runnable { return p.account.list(site, at) })...)
}

// when returns a stage of the steps, or an empty one.
func when(wanted bool, steps ...runner.Runnable) runner.Stage {
	if !wanted {
		return nil
	}
	return steps
}

func sequence(stages ...runner.Stage) []runner.Stage { return stages }

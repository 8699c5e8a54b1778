package lifecycle

import (
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

// run is a job that is being carried out. Steps never see it.
type run struct {
	job         job.Job
	environment cluster.Environment
	terminal    runner.Terminal
	journal     *ledger.Journal
	runner      *runner.Runner
	manager     *cluster.Manager
	build       *cluster.Build
	clusters    []*cluster.Handle
	guardian    *proc.Daemon // nil until it is posted
}

// newRun returns a run of the job that has done nothing.
func newRun(environment cluster.Environment, j job.Job, terminal runner.Terminal, journal *ledger.Journal) *run {
	options := runner.Options{
		Tag: journal.ID, Env: environment.PrivateEnv(), NameClusters: len(j.Clusters.Names) > 1,
		Timeout: j.Timeouts.Timeout, TimeoutSource: j.Timeouts.TimeoutSource, Grace: j.Timeouts.Grace,
	}
	switch {
	case inMatrix(j): // the matrix answers signals
	case j.Down:
		options.Promise = "the cluster is removed"
	default:
		options.Promise = "a half-built cluster is removed"
	}
	journal.Cleanups = slices.Concat(journal.Cleanups, j.Deferred)
	terminal.Redactor.AddFrom(j)
	terminal.Redactor.AddFrom(journal.Cleanups)
	if journal.ID != "" { // else it is a dry run, which has no guardian
		_ = terminal.Redactor.Keep(journal.WorkDir()) // a ledger that cannot be written fails the run elsewhere
	}
	r := &run{job: j, environment: environment, terminal: terminal, journal: journal, runner: runner.New(options, terminal)}
	r.manager = &cluster.Manager{Environment: environment, Journal: journal, Reporter: r.runner, Redactor: terminal.Redactor}
	r.build = cluster.NewBuild(environment.Fetcher, j.Release.Extract)
	r.clusters = handles(r.manager, j, r.build)
	return r
}

// handles returns one for each of the job's clusters, of which none is open yet.
func handles(manager *cluster.Manager, j job.Job, build *cluster.Build) (all []*cluster.Handle) {
	request := j.Clusters.Request
	request.AllowSkew, request.Variant = request.AllowSkew || !j.Release.Chosen, j.Variant
	request.Spec.Version, request.Spec.VersionChosen = j.Release.Extract.Version(), j.Release.Chosen // until it is resolved
	for _, name := range j.Clusters.Names {
		all = append(all, manager.Handle(name, request, j.Policy(), build))
	}
	return all
}

// dir is the run directory, or "" if there is none.
func (r *run) dir() string { return r.runner.Recorder.Path() }

// plan returns the planner of a run that has its clusters and its directory.
func (r *run) plan() *steps.Planner {
	return steps.NewPlanner(steps.Inputs{
		Job: r.job, Environment: r.environment, Build: r.build, Clusters: r.clusters, Dir: r.dir(), Journal: r.journal,
	})
}

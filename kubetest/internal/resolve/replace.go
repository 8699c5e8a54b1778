package resolve

import (
	"context"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// Reset returns the job that replaces the kept cluster by a new one, as the file and the flags that it was made with describe it.
func (q *Request) Reset(ctx context.Context) ([]lifecycle.Variant, *config.Document, error) {
	return q.onKept(ctx, func(r *resolver, record ledger.Record) {
		r.job.Clusters.Origin = job.Replaced
		if !ofProject(r.environment, record) { // the file here is not about it
			r.Document = r.withoutCluster()
		}
		r.variables()
		r.job.SetUp, r.job.Images, r.job.Registry = r.setUpSteps(), sources(r.Images.Value), r.Registry.Value
		r.nameSteps()
		r.job.Clusters.Options = r.options([]ledger.Record{record})
		if r.describes(record) {
			r.chooseAddons()
		}
		r.replace(record)
	})
}

// withoutCluster returns the document, less all that says what a cluster is and how it is set up.
func (r *resolver) withoutCluster() *config.Document {
	d, blank := *r.Document, r.Blank()
	d.Config, d.Deployment, d.Options, d.Extract, d.Nodes = blank.Config, blank.Deployment, blank.Options, blank.Extract, blank.Nodes
	d.Images, d.Registry, d.Addons, d.Apply, d.Simulate = blank.Images, blank.Registry, blank.Addons, blank.Apply, blank.Simulate
	d.Env, d.Steps, d.Pull = blank.Env, blank.Steps, blank.Pull
	return &d
}

// Upgrade returns the job that upgrades the kept cluster.
func (q *Request) Upgrade(ctx context.Context, version string) ([]lifecycle.Variant, *config.Document, error) {
	return q.onKept(ctx, func(r *resolver, _ ledger.Record) {
		r.job.Steps = []job.Step{{Name: "Upgrade", Action: &steps.Upgrade{Version: version, ControlPlaneOnly: r.ControlPlaneOnly.Value}}}
	})
}

// onKept returns a job on the one kept cluster that is meant. fill gives the job its steps.
func (q *Request) onKept(ctx context.Context, fill func(*resolver, ledger.Record)) ([]lifecycle.Variant, *config.Document, error) {
	r := q.load()
	record, err := OneCluster(ctx, r.environment, r.Cluster.Value)
	r.problems.Add(err)
	if err := r.problems.Err(); err != nil {
		return nil, r.Document, err
	}
	deployer, err := r.environment.DeployerOf(record)
	r.problems.Add(err)
	r.begin()
	r.job.Variant = record.Variant
	r.job.Clusters = job.Clusters{
		Names: []string{record.Ref.Name}, Origin: job.Kept, TTL: r.TTL.Value, KeepOnFailure: r.KeepOnFailure.Value,
		Request: cluster.Request{Deployer: deployer, Options: record.Ref.Options},
	}
	fill(r, record)
	r.complete()
	return []lifecycle.Variant{{Job: r.job, Environment: r.environment}}, r.Document, r.problems.Err()
}

// replace has the job swap its kept clusters for what the recorded one would be if it were made now.
func (r *resolver) replace(record ledger.Record) {
	clusters := &r.job.Clusters
	w := r.want(r.view(record))
	like := w.Request
	like.AllowSkew = clusters.AllowSkew
	clusters.Origin, clusters.Request = job.Replaced, like
	if w.version != "" && !r.job.Release.Chosen {
		var err error
		r.job.Release.Extract, err = config.ParseExtract(w.version, r.request.getenv)
		r.job.Release.Chosen = true
		r.problems.Add(err)
	}
	r.inheritSetUp(record)
	clusters.Spare = r.Spare.Value && cluster.IsNewName(record.Ref.Name)
	if record.Expires.IsZero() && !r.TTL.Given() {
		clusters.TTL = 0
	}
	if like.Options[cluster.KubeconfigOption] != "" {
		r.problems.Addf("cluster %s was not made by kubetest, which therefore cannot make another like it; "+
			"use a deployment that creates clusters", record.Ref.Name)
	}
}

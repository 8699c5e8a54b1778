package resolve

import (
	"context"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// Reset returns the job that replaces the kept cluster by a new one like it.
func (q *Request) Reset(ctx context.Context) ([]lifecycle.Variant, *config.Document, error) {
	return q.onKept(ctx, func(r *resolver, record ledger.Record) {
		r.replace(record)
		r.inheritSetUp(record)
	})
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

// replace has the job swap its kept clusters for new ones like the recorded one.
func (r *resolver) replace(record ledger.Record) {
	clusters := &r.job.Clusters
	like, err := r.environment.Like(record)
	r.problems.Add(err)
	for key, value := range clusters.Options { // those that may change, such as timeouts
		like.Options = cluster.WithOption(like.Options, key, value)
	}
	for _, addon := range clusters.Addons {
		if !slices.ContainsFunc(like.Addons, func(had deployers.Addon) bool { return had.Name == addon.Name }) {
			like.Addons = append(like.Addons, addon)
		}
	}
	if !clusters.Spec.Simulate.IsZero() {
		like.Spec.Simulate = clusters.Spec.Simulate
	}
	like.AllowSkew = clusters.AllowSkew
	clusters.Origin, clusters.Request = job.Replaced, like
	clusters.Spare = r.Spare.Value && cluster.IsNewName(record.Ref.Name)
	if record.Expires.IsZero() && !r.TTL.Given() {
		clusters.TTL = 0
	}
	if like.Options[cluster.KubeconfigOption] != "" {
		r.problems.Addf("cluster %s was not made by kubetest, which therefore cannot make another like it; "+
			"use a deployment that creates clusters", record.Ref.Name)
	}
}

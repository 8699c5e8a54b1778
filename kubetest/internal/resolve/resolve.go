// Package resolve checks a job document against the machine and the ledger, and makes a job.Job of it.
// Nothing changes that job afterwards.
package resolve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Request is one command line.
type Request struct {
	Environment cluster.Environment
	// Args is the command line, for the record, and Typed is its patch.
	Args  []string
	Typed *config.Document
	// Problems and Notices are those found so far.
	Problems usage.Problems
	Notices  []string

	// Owners is the test_owners.csv of the built-in suites.
	Owners []byte
	// Input, if set, returns what test commands read. once says that only one is started.
	Input func(once bool) func() io.Reader

	loader config.Loader
}

// resolver makes one job. What it makes is valid only if problems stays empty.
type resolver struct {
	*config.Document
	request     *Request
	environment cluster.Environment
	dialect     config.Translation
	job         job.Job
	problems    usage.Problems
}

// Jobs returns the job of the command line, or one for each variant of its matrix, and the first one's document.
// The patches beat the command line.
func (q *Request) Jobs(ctx context.Context, patches ...*config.Document) ([]lifecycle.Variant, *config.Document, error) {
	var (
		shared   *resolver
		variants []lifecycle.Variant
		first    *config.Document
	)
	if err := within(q.typedTimeout(), func() { shared = q.load(patches...) }); err != nil {
		return nil, nil, err
	}
	if err := within(shared.Timeout.Value, func() { variants, first = q.resolveAll(ctx, shared, patches) }); err != nil {
		return nil, nil, err
	}
	if err := shared.problems.Err(); err != nil {
		return variants, first, shared.notRemoved(err, variants)
	}
	return variants, first, nil
}

// resolveAll adds the problems of all variants to those of shared, which has the settings that they have in common.
func (q *Request) resolveAll(ctx context.Context, shared *resolver, patches []*config.Document) ([]lifecycle.Variant, *config.Document) {
	isSecret := func(flag, value string) bool {
		return rundir.NewRedactor(q.Environment.Env, []string{flag}).String(value) != value
	}
	all := []*resolver{shared}
	if matrix := shared.Variants(isSecret, &shared.problems); len(matrix) > 0 {
		all = nil
		for _, variant := range matrix {
			all = append(all, q.load(append(slices.Clip(patches), variant)...))
		}
	}
	var variants []lifecycle.Variant
	for _, r := range all {
		r.resolve(ctx)
		variants = append(variants, lifecycle.Variant{Job: r.job, Environment: r.environment})
		if r != shared {
			shared.problems.Add(r.problems...)
		}
	}
	return q.withInput(withFailures(variants)), all[0].Document
}

// Document completes the command line from the environment and the file.
func (q *Request) Document() (*config.Document, error) {
	r := q.load()
	return r.Document, r.problems.Err()
}

func (q *Request) load(patches ...*config.Document) *resolver {
	q.loader.Getenv = q.getenv
	d, err := q.loader.Load(slices.Concat([]*config.Document{q.Typed}, patches)...)
	r := &resolver{Document: d, request: q, environment: q.Environment, problems: slices.Clone(q.Problems)}
	r.job.Notices = slices.Clone(q.Notices)
	var faults usage.Problems
	faults.Add(err)
	if onlyRemoves := d.Down.Typed() && !d.Up.Typed() && !d.TypedTests(); onlyRemoves && (d.Cluster.Typed() || d.All.Value) {
		for _, fault := range faults { // the command says in full what to remove
			r.notice("--down goes ahead in spite of this: %v", fault)
		}
		return r
	}
	r.problems.Add(faults...)
	return r
}

func (q *Request) getenv(name string) string {
	return environ.Get(q.Environment.Env, name)
}

func (r *resolver) notice(format string, args ...any) {
	r.job.Notices = append(r.job.Notices, fmt.Sprintf(format, args...))
}

// patch applies a patch, whose values are typed and so have no faults, if there is one.
func (r *resolver) patch(patch *config.Document) {
	if patch != nil {
		r.Document, _ = config.Apply(r.Document, patch)
	}
}

// resolve completes the document, and then makes the job.
func (r *resolver) resolve(ctx context.Context) {
	if r.Dialect != nil {
		r.patch(r.Dialect.Defaults(r.Document, r.request.getenv))
	}
	r.patch(r.implied())
	asGiven := r.Document
	if r.Dialect != nil {
		r.dialect = r.Dialect.Translate(ctx, r.Document, r.target(ctx), &r.problems)
		r.environment.Env = slices.Concat(r.environment.Env, r.dialect.Env)
		r.patch(r.dialect.Patch)
	}
	r.makeJob(ctx, asGiven)
}

// implied returns the phases that follow from other settings.
func (r *resolver) implied() *config.Document {
	patch := r.Blank()
	if r.Test.Source == config.Default {
		patch.Test.Set(r.ImpliesTest(), config.Implied)
	}
	perRun := func(d deployers.Definition) bool { return d.Name == r.Deployment.Value && d.PerRun }
	if !slices.ContainsFunc(r.environment.Deployers, perRun) {
		return patch
	}
	r.dropInstallation()
	if (r.Tests() || patch.Test.Value) && !r.Up.Value && r.Cluster.Value == "" {
		patch.Up.Set(true, max(r.Up.Source, config.Implied))
		patch.Down.Set(true, max(r.Down.Source, config.Implied))
	}
	return patch
}

// target looks ahead for the job's cluster. What is wrong with it is reported later, with the clusters.
func (r *resolver) target(ctx context.Context) config.Target {
	target := config.Target{Environment: r.environment}
	target.Deployer, _ = r.deployer()
	if name := r.Cluster.Value; !r.Up.Value && !r.All.Value && (name == "" || ledger.CheckName(name) == nil) {
		if records := r.keptClusters(ctx, name, []string{name}, !r.Down.Value, new(usage.Problems)); len(records) > 0 {
			target.Kept = &records[0]
			target.Deployer, _ = r.environment.DeployerOf(records[0])
			target.Deployer.Name = cmp.Or(target.Deployer.Name, records[0].Ref.Deployment)
		}
	}
	return target
}

// withFailures leaves the variants without failures out of a rerun, but for the removal of their kept clusters.
func withFailures(variants []lifecycle.Variant) (kept []lifecycle.Variant) {
	if !slices.ContainsFunc(variants, func(v lifecycle.Variant) bool { return v.Job.Tests.Nothing == "" }) {
		return variants
	}
	for _, v := range variants {
		if v.Job.Tests.Nothing == "" {
			kept = append(kept, v)
		} else if v.Job.Removes() {
			kept = append(kept, lifecycle.Variant{Job: v.Job.OnlyRemoval(), Environment: v.Environment})
		}
	}
	return kept
}

func (q *Request) withInput(variants []lifecycle.Variant) []lifecycle.Variant {
	if q.Input == nil {
		return variants
	}
	j := variants[0].Job
	tests := slices.DeleteFunc(j.AllSteps(), func(s job.Step) bool { return !isTest(s) })
	input := q.Input(len(variants) == 1 && len(tests) == 1 && j.Tests.Repeat <= 1 && j.Tests.Retries == 0 && !j.Tests.UntilItFails)
	for i := range variants {
		variants[i].Job.Tests.Stdin = input
	}
	return variants
}

// notRemoved adds to err what a refused --down leaves. It is not removed, since
// the fault may be a misspelt --cluster, or a test that the user means to mend and run.
func (r *resolver) notRemoved(err error, variants []lifecycle.Variant) error {
	for _, v := range variants {
		for _, name := range v.Job.Clusters.Names {
			if r.Down.Value && !r.Up.Value && v.Job.Clusters.Recorded() {
				err = fmt.Errorf("%w\nnothing was done, so cluster %s is still up; remove it with: %s",
					err, name, cluster.RemoveCommand(name))
			}
		}
	}
	return err
}

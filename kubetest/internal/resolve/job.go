package resolve

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// makeJob checks the document and makes the job of it. asGiven is the document before its dialect was translated.
func (r *resolver) makeJob(ctx context.Context, asGiven *config.Document) {
	j := &r.job
	r.begin()
	j.Variant, j.Down, j.CheckLeaks = r.Variant.Value, r.Down.Value, r.CheckLeaks.Value
	r.variables()
	r.release()
	r.steps()
	if r.Up.Value || r.Tests() || len(j.SetUp) > 0 {
		j.Images, j.Registry = sources(r.Images.Value), r.Registry.Value
	}
	if r.dialect.Extend != nil {
		r.dialect.Extend(j)
	}
	r.selectTests()
	r.addUpgrade()
	if j.Release.Stage != nil {
		r.problems.Add(j.Release.Stage.Check())
	}
	switch {
	case r.TestCmd.Source == config.FromFlag && r.TestCmd.Value == "" && !j.HasTests():
		r.problems.Addf("--test-cmd is empty, so nothing would be tested; name a program, or drop the flag")
	case !r.Up.Value && !j.Down && !j.UsesCluster() && !j.Release.Chosen && len(r.problems) == 0:
		r.problems.Addf("nothing to do: add --up, --test or --down")
	}
	if j.HasTests() { // a fault in the file must not stop --down
		r.owners()
	}
	kept := r.clusters(ctx)
	r.checkSelection()
	j.Rerun = r.rerun(asGiven, kept)
	r.complete()
	_, err := os.Stat(filepath.Join(j.Dump, "result.json"))
	if err == nil && len(j.Clusters.Names) == 0 && !j.Release.Chosen && j.Upload == nil {
		j.Dump = "" // a --down that finds nothing must not put a green report in the place of a run's
	}
	// A kept cluster must not be torn down because a run with a typo began.
	if !r.DryRun.Value && (!j.Clusters.Recorded() || !j.Down && j.Clusters.Origin == job.Kept) {
		r.deferMisreadPatterns()
	}
}

// begin gives the job what every job has.
func (r *resolver) begin() {
	r.job.Args, r.job.Dump, r.job.Metadata = r.request.Args, DumpDir(r.Dump.Value), map[string]string{}
	for _, entry := range r.environment.Env {
		if rest, ok := strings.CutPrefix(entry, "BUILD_METADATA_"); ok {
			key, value, _ := strings.Cut(rest, "=")
			r.job.Metadata[strings.ToLower(key)] = value
		}
	}
}

// DumpDir returns the run directory that a value of --dump means.
func DumpDir(value string) string { return config.Absolute(cmp.Or(value, "_artifacts")) }

func (r *resolver) variables() {
	r.job.Env = r.Env.Value.Strings()
	if err := r.job.Env.Check(); err != nil {
		r.problems.Addf("--env: %w", err)
	}
}

// complete gives a job whose clusters are known its limits and its upload, and checks its steps.
func (r *resolver) complete() {
	j := &r.job
	r.checkSteps()
	r.checkImages()
	r.timeouts()
	if j.Upload = r.bucketURL("upload", r.Upload.Value); j.Upload != nil {
		var err error
		j.UploadAs, err = bucket.JobFromEnv(r.request.getenv)
		r.problems.Add(err)
	}
	if info, err := os.Stat(j.Dump); err == nil && !info.IsDir() {
		r.problems.Addf("--dump: %s is a file; name a directory", j.Dump)
	}
}

// deferMisreadPatterns drops the problems if all are misread patterns, which listing the suites refuses too, with their match counts.
func (r *resolver) deferMisreadPatterns() {
	other := slices.ContainsFunc(r.problems, func(err error) bool { return !errors.Is(err, tester.ErrMisread) })
	suites := steps.Sources(r.job)
	fetched := slices.ContainsFunc(suites, func(s tester.Source) bool { return s.Kubernetes || s.Node })
	if len(suites) > 0 && !fetched && r.job.Tests.Nothing == "" && !other {
		r.problems = nil
	}
}

func (r *resolver) timeouts() {
	limits := job.Timeouts{
		Timeout: r.Timeout.Value, Up: r.UpTimeout.Value, Grace: r.Grace.Value,
		Dump: r.DumpTimeout.Value, Down: r.DownTimeout.Value, Upload: r.UploadTimeout.Value,
	}
	if spec := r.request.getenv("JOB_SPEC"); spec != "" {
		var err error
		if limits, err = limits.WithinProwJob(spec, r.Grace.Given()); err != nil {
			r.notice("%v", err)
		} else if r.Timeout.Value > limits.Timeout {
			r.notice("--timeout is cut to %v, so that teardown ends before Prow kills the job", limits.Timeout.Round(time.Second))
		}
	}
	r.job.Timeouts = limits.Complete(r.job.Clusters.Deployer.DownTime)
}

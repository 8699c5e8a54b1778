package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

const mostClusters = 256

// job checks a run's flags and makes a Job of them, which is valid only if p stays empty.
func (a App) job(ctx context.Context, f *runFlags, argv []string, p *problems) (cluster.Environment, job.Job) {
	e, err := a.Environment()
	p.add(err)
	deployment, kept := a.oldDefaults(ctx, e, f, p)
	if f.old.Provider != "" {
		e.Env = slices.Concat(e.Env, []string{"KUBERNETES_PROVIDER=" + f.old.Provider})
	}
	j := job.Job{
		Args: argv, Variant: f.variant, Dump: a.dumpDir(f.dump), Down: f.down, Env: f.env, CheckLeaks: f.checkLeaks,
		Metadata: a.buildMetadata(), Notices: slices.Clone(f.notices),
	}
	checkRanges(f.set, p)
	if err := j.Env.Check(); err != nil {
		p.addf("--env: %w", err)
	}
	j.Release = a.release(f, p)
	if f.old.PreTestDump != "" {
		f.old.PreTestDump = absolute(f.old.PreTestDump)
	}
	a.steps(f, a.oldRequest(f, deployment, j.Release, kept, p), &j, p)
	if f.up || f.tests() || len(j.SetUp) > 0 {
		j.Images, j.Registry = images(f.images, p), f.registry
	}
	if j.Release.Stage != nil {
		p.add(j.Release.Stage.Check())
	}
	switch {
	case f.blankCommand && !j.HasTests() && !f.scripted: // the old wrappers pass empty flags on purpose
		p.addf("--test-cmd is empty, so nothing would be tested; name a program, or drop the flag")
	case !f.up && !f.down && !j.UsesCluster() && !j.Release.Chosen && len(*p) == 0:
		p.addf("nothing to do: add --up, --test or --down")
	}
	if j.HasTests() { // a fault in the file must not stop --down
		j.Tests.Owners = a.ownersTable(f.owners, hasBuiltin(j), p)
	}
	records := a.clusters(ctx, e, f, &j, p)
	j.Rerun = rerunCommands(argv[0], f, j, records)
	a.complete(f, &j, p)
	if _, err := os.Stat(filepath.Join(j.Dump, "result.json")); err == nil && len(j.Clusters.Names) == 0 && !j.Release.Chosen && j.Upload == nil {
		j.Dump = "" // a --down that finds nothing must not put a green report in the place of a run's
	}
	// A kept cluster must not be torn down because a run with a typo began.
	if !f.dryRun && (!j.Clusters.Recorded() || !j.Down && j.Clusters.Origin == job.Kept) {
		p.leaveToPlan(j)
	}
	return e, j
}

// complete gives a job whose clusters are known its limits and its upload, and checks its steps.
func (a App) complete(f *runFlags, j *job.Job, p *problems) {
	checkSteps(f, *j, p)
	checkImages(j, p)
	j.Timeouts = a.timeouts(f, j)
	if j.Upload = a.bucketURL("upload", f.upload, p); j.Upload != nil {
		var err error
		j.UploadAs, err = bucket.JobFromEnv(a.getenv)
		p.add(err)
	}
	if info, err := os.Stat(j.Dump); err == nil && !info.IsDir() {
		p.addf("--dump: %s is a file; name a directory", j.Dump)
	}
}

// leaveToPlan drops the problems if all are misread patterns, which listing the suites refuses too, with their match counts.
func (p *problems) leaveToPlan(j job.Job) {
	other := slices.ContainsFunc(*p, func(err error) bool { return !errors.Is(err, tester.ErrMisread) })
	sources := steps.Sources(j)
	fetched := slices.ContainsFunc(sources, func(s tester.Source) bool { return s.Kubernetes || s.Node })
	if len(sources) > 0 && !fetched && j.Tests.Nothing == "" && !other {
		*p = nil
	}
}

// checkRanges refuses the numbers that no flag has a use for.
func checkRanges(set *pflag.FlagSet, p *problems) {
	set.Visit(func(f *pflag.Flag) {
		if legacy.IsAlias(f) {
			return
		}
		if d, err := set.GetDuration(f.Name); err == nil && d < 0 {
			p.addf("--%s=%v: a duration cannot be negative", f.Name, d)
		}
		least := 1
		if f.Name == "retries" || f.Name == "nodes" {
			least = 0
		}
		if n, err := set.GetInt(f.Name); err == nil && n < least && f.Name != "ginkgo-parallel" {
			p.addf("--%s=%d: want at least %d", f.Name, n, least)
		} else if f.Name == "clusters" && n > mostClusters {
			p.addf("--clusters=%d: one run takes at most %d; use --shard for more", n, mostClusters)
		}
	})
}

func (a App) timeouts(f *runFlags, j *job.Job) job.Timeouts {
	limits := f.timeouts
	if spec := a.getenv("JOB_SPEC"); spec != "" {
		var err error
		if limits, err = limits.WithinProwJob(spec, f.set.Changed("grace-period")); err != nil {
			j.Notices = append(j.Notices, err.Error())
		} else if f.timeouts.Timeout > limits.Timeout {
			j.Notices = append(j.Notices, fmt.Sprintf("--timeout is cut to %v, so that teardown ends before Prow kills the job", limits.Timeout.Round(time.Second)))
		}
	}
	return limits.Complete(j.Clusters.Deployer.DownTime)
}

// buildMetadata returns each BUILD_METADATA_X as x.
func (a App) buildMetadata() map[string]string {
	metadata := map[string]string{}
	for _, entry := range a.Env {
		if rest, ok := strings.CutPrefix(entry, "BUILD_METADATA_"); ok {
			key, value, _ := strings.Cut(rest, "=")
			metadata[strings.ToLower(key)] = value
		}
	}
	return metadata
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/run"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

const mostClusters = 256

// config checks a run's flags and makes a Config of them, which is valid only if p stays empty.
func (a App) config(ctx context.Context, f *runFlags, argv []string, p *problems) (run.Machine, run.Config) {
	m, err := a.Machine()
	p.add(err)
	deployment, kept := a.oldDefaults(ctx, m, f, p)
	if f.old.Provider != "" {
		m.Env = slices.Concat(m.Env, []string{"KUBERNETES_PROVIDER=" + f.old.Provider})
	}
	c := run.Config{
		Args: argv, Rerun: rerunCommand(argv[0], f), Dump: a.dumpDir(f.dump),
		Up: f.up, Down: f.down, CheckLeaks: f.checkLeaks, Repeat: f.repeat, UntilItFails: f.untilItFails,
		Metadata: a.buildMetadata(),
	}
	checkRanges(f.set, p)
	c.Release = a.release(f, p)
	c.Tree = a.tree(f, c.Release, kept, p)
	a.tests(f, deployment, &c, p)
	if c.Release.Stage != nil {
		p.add(c.Release.Stage.Check())
	}
	if f.old.PreTestDump != "" {
		c.PreTestDump = absolute(f.old.PreTestDump)
	}
	if !f.up && !f.down && !c.HasTests() && !c.Release.Chosen && len(*p) == 0 {
		p.addf("nothing to do: add --up, --test or --down")
	}
	a.clusters(ctx, m, f, &c, p)
	c.Budgets = a.budgets(f, &c)
	if c.Upload = a.bucketURL("upload", f.upload, p); c.Upload != nil {
		c.Job, err = bucket.JobFromEnv(a.getenv)
		p.add(err)
	}
	if info, err := os.Stat(c.Dump); err == nil && !info.IsDir() {
		p.addf("--dump: %s is a file; name a directory", c.Dump)
	}
	// A kept cluster must not be torn down because a run with a typo began.
	if !f.dryRun && (!c.Clusters.Kept || !c.Down) {
		p.leaveToPlan(c.Suite)
	}
	return m, c
}

// leaveToPlan drops the problems if all are misread patterns, which listing the suite refuses too, with their match counts.
func (p *problems) leaveToPlan(suite *run.Suite) {
	other := slices.ContainsFunc(*p, func(err error) bool { return !errors.Is(err, tester.ErrMisread) })
	if suite != nil && !suite.Source.Kubernetes && suite.Nothing == "" && !other {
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
		if f.Name == "retries" {
			least = 0
		}
		if n, err := set.GetInt(f.Name); err == nil && n < least && f.Name != "ginkgo-parallel" {
			p.addf("--%s=%d: want at least %d", f.Name, n, least)
		} else if f.Name == "clusters" && n > mostClusters {
			p.addf("--clusters=%d: one run takes at most %d; use --shard for more", n, mostClusters)
		}
	})
}

func (a App) budgets(f *runFlags, c *run.Config) run.Budgets {
	budgets := f.budgets
	if spec := a.getenv("JOB_SPEC"); spec != "" {
		var err error
		if budgets, err = budgets.WithinProwJob(spec, f.set.Changed("grace-period")); err != nil {
			c.Notices = append(c.Notices, err.Error())
		} else if f.budgets.Timeout > budgets.Timeout {
			c.Notices = append(c.Notices, fmt.Sprintf("--timeout is cut to %v, so that teardown ends before Prow kills the job", budgets.Timeout.Round(time.Second)))
		}
	}
	return budgets.Complete(c.Clusters.Deployer.DownTime)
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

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
	"github.com/kubetest/kubetest/kubetest/internal/release"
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

func (a App) release(f *runFlags, p *problems) run.Release {
	var r run.Release
	var err error
	extract := ""
	if len(f.extract) > 0 {
		extract = f.extract[len(f.extract)-1]
	}
	r.Extract, err = release.ParseExtract(a.expand(extract))
	p.add(err)
	r.Build, err = release.ParseBuild(f.build)
	p.add(err)
	builds := r.Build.Command() != nil
	if r.Chosen = extract != "" || builds; builds && extract != "" && extract != "local" {
		p.addf("--build and --extract=%s both say which Kubernetes to use; drop one", extract)
	}
	if to := a.bucketURL("stage", f.stage, p); to != nil {
		r.Stage = &release.Staging{To: *to}
		if !r.Chosen {
			p.addf("--stage needs a build to copy; add --build")
		}
	}
	r.Publish, r.Save = a.bucketURL("publish", f.publish, p), a.bucketURL("save", f.save, p)
	if r.Save != nil && f.up && (f.down || f.clusters > 1) {
		p.addf("--save is for one cluster that stays up; drop --down and --clusters")
	}
	if r.Save != nil && !f.up {
		r.Save, r.Load, r.Chosen = nil, r.Save, true
		if builds {
			p.addf("--build and a --save without --up both say which Kubernetes to use; drop one")
		}
	}
	return r
}

func (a App) bucketURL(flag, value string, p *problems) *bucket.URL {
	if value == "" {
		return nil
	}
	url, err := bucket.Parse(value)
	if err != nil {
		p.addf("--%s: %w", flag, err)
		return nil
	}
	if a.Store == nil {
		p.addf("--%s: this binary was built without a store; give app.Program one", flag)
	}
	return &url
}

func (a App) expand(value string) string { return os.Expand(value, a.getenv) }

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

// rerunCommand spells the run again, without what selects specs or publishes results.
func rerunCommand(program string, f *runFlags) []string {
	dropped := []string{
		"focus", "skip", "label-filter", "specs-file", "shard", "timings", "rerun-failed", "clusters",
		"dump", "upload", "stage", "publish", "save", "output", "config", "profile", "stage-suffix", "no-allow-dup",
	}
	if f.up {
		dropped = append(dropped, "cluster")
	}
	command := []string{program}
	if f.file.read { // its values are spelled out, and its selection must not come back
		command = append(command, "--config="+noConfig)
	}
	// A script's tests are repeated whole.
	whole := f.scripted && (f.suite == "" || f.suite == "kubernetes")
	if whole {
		dropped = slices.DeleteFunc(dropped, func(name string) bool { return name == "focus" || name == "skip" || name == "label-filter" })
	}
	if !f.up {
		dropped = slices.DeleteFunc(dropped, func(name string) bool { return name == "save" })
	}
	f.set.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Name == "test_args" && !whole {
			values = slices.DeleteFunc([]string{f.argsLessSelection()}, func(s string) bool { return s == "" })
		}
		for _, value := range values {
			if slices.Contains(dropped, flag.Name) || legacy.IsAlias(flag) {
				continue
			}
			if value != "" && value == flag.NoOptDefVal {
				command = append(command, "--"+flag.Name)
			} else {
				command = append(command, "--"+flag.Name+"="+value)
			}
		}
	})
	return command
}

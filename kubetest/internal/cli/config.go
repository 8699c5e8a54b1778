package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

const mostClusters = 256

// config checks a run's flags and makes a Config of them, which is valid only if p stays empty.
func (a App) config(ctx context.Context, f *runFlags, argv []string, p *problems) (run.Machine, run.Config) {
	m, err := a.Machine()
	p.add(err)
	c := run.Config{
		Args: argv, Rerun: rerunCommand(argv[0], f), Dump: a.dumpDir(f.dump),
		Up: f.up, Down: f.down, CheckLeaks: f.checkLeaks, Repeat: f.repeat, UntilItFails: f.untilItFails,
		Metadata: a.buildMetadata(),
	}
	checkRanges(f.set, p)
	c.Release = a.release(f, p)
	a.tests(f, &c, p)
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
	return m, c
}

// checkRanges refuses the numbers that no flag has a use for.
func checkRanges(set *pflag.FlagSet, p *problems) {
	set.Visit(func(f *pflag.Flag) {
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
	r.Extract, err = release.ParseExtract(a.expand(f.extract))
	p.add(err)
	r.Build, err = release.ParseBuild(f.build)
	p.add(err)
	builds := r.Build.Command() != nil
	if r.Chosen = f.extract != "" || builds; builds && f.extract != "" && f.extract != "local" {
		p.addf("--build and --extract=%s both say which Kubernetes to use; drop one", f.extract)
	}
	if to := a.bucketURL("stage", f.stage, p); to != nil {
		r.Stage = &release.Staging{To: *to}
		p.add(r.Stage.Check())
		if !r.Chosen {
			p.addf("--stage needs a build to copy; add --build")
		}
	}
	r.Publish, r.Save = a.bucketURL("publish", f.publish, p), a.bucketURL("save", f.save, p)
	if r.Save != nil && f.up && (f.down || f.clusters > 1) {
		p.addf("--save is for one cluster that stays up; drop --down and --clusters")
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

// tests decides what the test phase runs: the suite, a command, or both if both are named.
func (a App) tests(f *runFlags, c *run.Config, p *problems) {
	suite := f.parse(a, p)
	suite.Parallel, suite.Retries = int(f.parallel), f.retries
	if f.test && f.testCmd == "" || f.testCmd != "" && f.suite != "" {
		c.Suite = suite
	}
	c.Owners = a.ownersTable(f.owners, c.Suite != nil && suite.IsBuiltin(), p)
	for _, name := range []string{"focus", "skip", "label-filter", "specs-file", "test_args", "ginkgo-parallel", "shard", "timings", "rerun-failed", "retries"} {
		switch {
		case c.Suite != nil || !f.set.Changed(name):
		case f.testCmd != "":
			p.addf("--%s is for Ginkgo suites and would not reach --test-cmd; use --suite, or --test-cmd-args", name)
		default:
			c.Notices = append(c.Notices, fmt.Sprintf("--%s has no effect without --test", name))
		}
	}
	if f.testCmd == "" {
		if len(f.testCmdArgs) > 0 {
			p.addf("--test-cmd-args needs --test-cmd")
		}
		return
	}
	script := run.Script{Name: "Test", Path: a.program(a.expand(f.testCmd), f, p), Args: f.testCmdArgs, When: run.AfterSuite}
	if c.Suite != nil {
		script.Name = "TestCmd"
	}
	if f.clusters > 1 {
		p.addf("--test-cmd is one test and cannot be spread; drop --clusters")
	}
	c.Scripts = append(c.Scripts, script)
}

// program checks that a test command exists, unless the run itself may provide it.
func (a App) program(name string, f *runFlags, p *problems) string {
	if _, err := exec.LookPath(name); err != nil && name != "kubectl" && !f.dryRun && f.build == "" {
		remedy := "install it, or give its path"
		if strings.ContainsAny(name, " \t") {
			remedy = "it takes one program; give each argument as --test-cmd-args"
		}
		p.addf("--test-cmd: %w; %s", err, remedy)
	}
	return name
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
		"dump", "upload", "stage", "publish", "save", "output",
	}
	if f.up {
		dropped = append(dropped, "cluster")
	}
	command := []string{program}
	f.set.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Name == "test_args" {
			values = slices.DeleteFunc([]string{f.argsLessSelection()}, func(s string) bool { return s == "" })
		}
		for _, value := range values {
			if slices.Contains(dropped, flag.Name) {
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

package cli

import (
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/run"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// tests decides what the test phase runs: a suite, the tree's scripts, a command, or several of them.
func (a App) tests(f *runFlags, deployment string, c *run.Config, p *problems) {
	job := legacy.Job{
		Deployment: deployment, Getenv: a.getenv, TestArgs: f.testArgs, Parallel: int(f.parallel), Timeout: f.budgets.Timeout,
		Selection: tester.Selection{Focus: f.focus, Skip: f.skip, LabelFilter: f.labelFilter},
	}
	wantsSuite := f.test && f.testCmd == "" || f.testCmd != "" && f.suite != ""
	if f.scripted && (f.suite == "" || f.suite == "kubernetes") {
		job.Upstream = wantsSuite
	} else if suite := f.parse(a, p); wantsSuite {
		suite.Parallel, suite.Retries = int(f.parallel), f.retries
		c.Suite = suite
	}
	if c.Suite == nil {
		checkSuiteFlags(f, job.Upstream || f.old.Kubemark() && f.testCmd == "", c, p)
	}
	if f.testCmd != "" {
		job.Command = &run.Script{Path: a.program(expandHome(a.expand(f.testCmd)), f, c.Tree, p), Args: f.testCmdArgs}
		if f.clusters > 1 || f.shard != "" && f.suite != "" {
			p.addf("--test-cmd is one test and cannot be spread; drop --clusters and --shard")
		}
	} else if len(f.testCmdArgs) > 0 {
		p.addf("--test-cmd-args needs --test-cmd")
	}
	p.add(f.old.Apply(job, c)...)
	if c.HasTests() { // a fault in the file must not stop --down
		c.Owners = a.ownersTable(f.owners, c.Suite != nil && c.Suite.Source.IsBuiltin(), p)
		return
	}
	for _, name := range []string{"suite", "repeat", "until-it-fails"} {
		if f.set.Changed(name) {
			c.Notices = append(c.Notices, needsTest(name))
		}
	}
}

func needsTest(flag string) string { return "--" + flag + " has no effect without --test" }

// checkSuiteFlags reports the flags for a suite in a run where kubetest runs none, though a script may.
func checkSuiteFlags(f *runFlags, byScript bool, c *run.Config, p *problems) {
	passedOn := []string{"focus", "skip", "label-filter", "test_args", "ginkgo-parallel"}
	for _, name := range append([]string{"specs-file", "shard", "timings", "rerun-failed", "retries"}, passedOn...) {
		switch {
		case !f.set.Changed(name), byScript && slices.Contains(passedOn, name), f.scripted && name == "ginkgo-parallel":
		case byScript:
			p.addf("--%s needs a suite that kubetest can list, which hack/ginkgo-e2e.sh is not; name the test binary with --suite", name)
		case f.testCmd != "" && (!f.scripted || name != "test_args"):
			p.addf("--%s is for Ginkgo suites and would not reach --test-cmd; use --suite, or --test-cmd-args", name)
		default:
			c.Notices = append(c.Notices, needsTest(name))
		}
	}
}

// program checks that a test command exists, unless the run itself may provide it.
func (a App) program(name string, f *runFlags, tree run.Tree, p *problems) string {
	path := name
	if tree.Dir != "" && strings.Contains(name, "/") && !filepath.IsAbs(name) {
		path = filepath.Join(tree.Dir, name)
	}
	provided := name == "kubectl" || f.build != "" || tree.Dir != "" && len(f.extract) > 0 && (path != name || strings.HasPrefix(path, tree.Dir))
	if _, err := exec.LookPath(path); err != nil && !provided && !f.dryRun {
		remedy := "install it, or give its path"
		if errors.Is(err, fs.ErrPermission) {
			remedy = "run: chmod +x " + shellescape.Quote(path)
		} else if strings.ContainsAny(name, " \t") {
			remedy = "it takes one program; give each argument as --test-cmd-args"
		}
		p.addf("--test-cmd: %w; %s", err, remedy)
	}
	return name
}

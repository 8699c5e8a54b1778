package kubetest2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

const releaseHost = "https://dl.k8s.io"

// ginkgoTester holds what the ginkgo tester's flags say beyond the document's settings.
type ginkgoTester struct {
	args, env                 []string
	timeout                   time.Duration
	url, dir, version, marker string
	built, fromPath           bool
}

// parse reads the tester's flags into g and d. focus, if set, replaces theirs.
func (g *ginkgoTester) parse(args []string, d *config.Document, focus, moreArgs string) error {
	set := pflag.NewFlagSet("ginkgo", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	focusRegex, skip, labels := set.String("focus-regex", "", ""), set.String("skip-regex", "", ""), set.String("label-filter", "", "")
	testArgs, cliArgs, provider := set.String("test-args", "", ""), set.String("ginkgo-args", "", ""), set.String("provider", "", "")
	parallel := set.Int("parallel", 1, "")
	set.StringVar(&g.url, "test-package-url", releaseHost, "")
	set.StringVar(&g.dir, "test-package-dir", "release", "")
	set.StringVar(&g.version, "test-package-version", "", "")
	set.StringVar(&g.marker, "test-package-marker", "latest.txt", "")
	set.BoolVar(&g.built, "use-built-binaries", false, "")
	set.BoolVar(&g.fromPath, "use-binaries-from-path", false, "")
	set.DurationVar(&g.timeout, "timeout", 24*time.Hour, "")
	set.StringSliceVar(&g.env, "env", nil, "")
	if err := set.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return err
	} else if err != nil {
		return usage.Errorf("the ginkgo tester: %w", err)
	}

	var problems usage.Problems
	if g.built && g.fromPath {
		problems.Addf("--use-built-binaries and --use-binaries-from-path both say where the tests are; drop one")
	}
	split := func(flag, text string) []string {
		words, err := shellquote.Split(text)
		if err != nil {
			problems.Addf("--%s: %w", flag, err)
		}
		return words
	}
	// The suite takes the CLI's settings under a prefix. --parallel beats those that count processes.
	var words []string
	for _, flag := range testflag.Parse(split("ginkgo-args", *cliArgs)).Without("p", "procs", "nodes", "keep-going") {
		words = append(append(words, "--ginkgo."+strings.TrimLeft(flag.Words[0], "-")), flag.Words[1:]...)
	}
	if *provider != "" {
		words = append(words, "--provider="+*provider)
	}
	given := func(pattern string) []string {
		return slices.DeleteFunc([]string{pattern}, func(p string) bool { return p == "" })
	}
	selection, rest, faults := tester.SplitArgs(tester.Selection{Focus: given(*focusRegex), Skip: given(*skip), LabelFilter: *labels},
		slices.Concat(words, split("test-args", *testArgs), strings.Fields(moreArgs)))
	problems.Add(faults...)
	if g.args = rest; focus != "" {
		selection.Focus = []string{focus}
	}
	d.Focus.Set(selection.Focus, config.FromFlag)
	d.Skip.Set(selection.Skip, config.FromFlag)
	d.LabelFilter.Set(selection.LabelFilter, config.FromFlag)
	d.Parallel.Set(config.Parallelism(*parallel), config.FromFlag)
	return problems.Err()
}

// published returns the test package as a value of --extract. mirror, if set, stands for the release host.
func (g *ginkgoTester) published(mirror string) string {
	url, below := strings.TrimRight(g.url, "/"), path.Join(g.dir, cmp.Or(g.version, g.marker))
	switch {
	case url != releaseHost:
		return url + "/" + below
	case g.dir == "release" || g.dir == "ci": // then other sources can have it too
		return below
	}
	return strings.TrimRight(cmp.Or(mirror, url), "/") + "/" + below
}

// extract returns the step that finds the suite, its CLI and kubectl. They need not be of the cluster's version.
func (g *ginkgoTester) extract(p *steps.Planner, site *steps.Site) runner.Runnable {
	from, kubectl := g.published(p.Environment.Fetcher.ReleaseURL), ""
	if g.built {
		from = "the run directory of kubetest2"
	} else if g.fromPath {
		from = "PATH"
	}
	site.Kubectl = func() string { return kubectl }
	run := func(ctx context.Context, t runner.Task) (err error) {
		if g.built || g.fromPath {
			if from, err = g.link(t, site); err != nil {
				return err
			}
		}
		extract, err := release.ParseExtract(from)
		if err != nil {
			return fmt.Errorf("the test package: %w", err)
		}
		found, err := p.Build.Fetcher(t).Resolve(ctx, extract)
		if err != nil {
			return err
		}
		p.Build.Set(found)
		steps.RecordVersion(t, found)
		kubectl = p.Build.Kubectl(ctx, t, true)
		return nil
	}
	return runner.Runnable{Name: steps.ExtractName, Describe: runner.Does("use the tests of %s", from), Run: run}
}

// link returns a directory with links to the binaries that the deployer built, or that are on PATH.
func (g *ginkgoTester) link(t runner.Task, site *steps.Site) (string, error) {
	dir, env := filepath.Join(site.WorkDir, "test-binaries"), slices.Concat(t.Env, site.Variables("", nil))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for _, name := range []string{"e2e.test", "ginkgo", "kubectl"} {
		wanted := name
		if g.built {
			wanted = filepath.Join(environ.Get(env, "KUBETEST2_RUN_DIR"), name)
		}
		found, err := proc.LookPath(wanted, "", env)
		if err == nil {
			err = os.Symlink(found, filepath.Join(dir, name))
		}
		if err != nil {
			return "", fmt.Errorf("find the ginkgo tester's %s: %w", name, err)
		}
	}
	return dir, nil
}

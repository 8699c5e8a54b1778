package legacy

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/run"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Job is what today's flags say about a run that the old ones add to.
type Job struct {
	Deployment string
	Getenv     func(string) string
	// Upstream says that --test is to run the tree's own tests.
	Upstream  bool
	TestArgs  string
	Selection tester.Selection
	Parallel  int
	Timeout   time.Duration
	// Command is --test-cmd, if there is one.
	Command *run.Script
}

// BareParallelism is what asking for a parallel run without a number has always meant.
const BareParallelism = 25

// Parallelism applies the old variables, which beat --ginkgo-parallel.
func Parallelism(flag int, getenv func(string) string) (int, error) {
	if nodes := getenv("GINKGO_PARALLEL_NODES"); nodes != "" {
		n, err := strconv.Atoi(nodes)
		if err != nil || n < 1 {
			return flag, fmt.Errorf("GINKGO_PARALLEL_NODES=%s: want a whole number, at least 1", nodes)
		}
		return n, nil
	}
	if strings.EqualFold(getenv("GINKGO_PARALLEL"), "y") {
		return BareParallelism, nil
	}
	return flag, nil
}

// Kubemark reports whether --kubemark is set, which brings a test of its own.
func (f *Flags) Kubemark() bool { return f.given("kubemark") }

// Upgrades reports whether there is an upgrade test.
func (f *Flags) Upgrades() bool { return f.upgradeArgs != "" }

// Apply adds the scripts and the old flags' other effects to a Config whose suite and release are set.
func (f *Flags) Apply(j Job, c *run.Config) []error {
	c.SkipDump = f.skipDump
	if c.Release.Stage != nil {
		c.Release.Stage.Suffix, c.Release.Stage.NoDuplicate = f.stageSuffix, f.noDuplicate
	}
	if Scripted(j.Deployment) || f.Provider != "" || f.own.Changed("metadata-sources") {
		c.MetadataFiles = strings.FieldsFunc(f.metadataSources, func(r rune) bool { return r == ',' })
	}
	c.Tree.Source = f.extractSource
	c.Scripts = steps{f, j, c}.all()
	if j.Upstream || f.Kubemark() || f.Upgrades() {
		c.Notices = append(c.Notices, f.warnings(j)...)
	}
	return f.check(j, c)
}

// check refuses each flag that this run would ignore.
func (f *Flags) check(j Job, c *run.Config) (problems []error) {
	needs := func(holds bool, what string, names ...string) {
		for _, name := range names {
			if f.given(name) && !holds {
				problems = append(problems, fmt.Errorf("--%s needs %s; add that, or drop the flag", name, what))
			}
		}
	}
	scripted := Scripted(j.Deployment)
	const inTree = "--deployment=bash, node or none"
	needs(c.Release.Stage != nil, "--stage", "stage-suffix", "no-allow-dup")
	needs(j.Command != nil, "--test-cmd", "test-cmd-name")
	needs(j.Upstream || j.Command != nil || c.Suite != nil, "--test or --test-cmd", "pre-test-cmd")
	needs(f.Soak, "--soak", "soak-duration")
	needs(f.Kubemark(), "--kubemark", "kubemark-master-size")
	needs(f.nodeTests, "--node-tests", "node-args", "node-test-args")
	needs(j.Deployment == "bash", "--deployment=bash", "soak")
	needs(scripted, inTree, "extract-source", "node-tests", "skew", "upgrade_args")
	if scripted {
		needs(c.Release.Chosen && c.Release.Build.Command() == nil, "--extract", "extract-source")
		needs(j.Upstream, "--test, without --suite", "node-tests", "skew")
		needs(c.Tree.Skew != nil || !c.Release.Chosen, "two --extract values, of which the first has the tests", "skew", "upgrade_args")
		needs(!f.nodeTests, "a cluster's tests, not --node-tests", "skew")
		needs(f.given("image-project"), "--image-project", "image-family")
		needs(f.given("image-family"), "--image-family", "image-project")
	}
	switch {
	case f.Provider == "local" && (j.Deployment == "bash" || j.Deployment == "local"):
		problems = append(problems, errors.New("--provider=local is not supported: "+noLocal))
	case f.Provider == "gke" && j.Deployment == "bash":
		problems = append(problems, errors.New("--provider=gke has no scripts in the tree; add --deployment=gke"))
	}
	return problems
}

// words expands the variables in a command and cuts it at white space.
func (j Job) words(command string) []string { return strings.Fields(os.Expand(command, j.Getenv)) }

package legacy

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Request is what today's flags say about a run that the old ones add to.
type Request struct {
	Deployment string
	Up         bool
	Getenv     func(string) string
	Tree       *Tree
	// Upstream says that --test is to run the tree's own tests.
	Upstream  bool
	TestArgs  string
	Selection tester.Selection
	Parallel  int
	Timeout   time.Duration
	// Command holds the step of --test-cmd, if there is one. It follows the job's others.
	Command []job.Step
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

// Apply adds the old steps and the old flags' other effects to a job whose steps and release are set.
func (f *Flags) Apply(j Request, to *job.Job) []error {
	problems := f.check(j, *to)
	if stage := to.Release.Stage; stage != nil {
		stage.Suffix, stage.NoDuplicate = f.stageSuffix, f.noDuplicate
	}
	if Scripted(j.Deployment) || f.Provider != "" || f.own.Changed("metadata-sources") {
		to.MetadataFiles = strings.FieldsFunc(f.metadataSources, func(r rune) bool { return r == ',' })
	}
	j.Tree.Source = f.extractSource
	scripts{f, j}.add(to)
	to.Extension = Extension{Tree: j.Tree, SkipDump: f.skipDump}
	if j.Upstream || f.Kubemark() || f.Upgrades() {
		to.Notices = append(to.Notices, f.warnings(j)...)
	}
	return problems
}

// check refuses each flag that this run would ignore.
func (f *Flags) check(j Request, c job.Job) (problems []error) {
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
	needs(len(j.Command) > 0, "--test-cmd", "test-cmd-name")
	needs(j.Upstream || len(j.Command) > 0 || c.HasTests(), "--test or --test-cmd", "pre-test-cmd")
	needs(f.Soak, "--soak", "soak-duration")
	needs(f.Kubemark(), "--kubemark", "kubemark-master-size")
	needs(f.nodeTests, "--node-tests", "node-args", "node-test-args")
	needs(j.Deployment == "bash", "--deployment=bash", "soak")
	needs(scripted, inTree, "extract-source", "node-tests", "skew", "upgrade_args")
	if scripted {
		needs(c.Release.Chosen && !c.Release.Builds(), "--extract", "extract-source")
		needs(j.Upstream, "--test, without --suite", "node-tests", "skew")
		needs(j.Tree.Skew != nil || !c.Release.Chosen, "two --extract values, of which the first has the tests", "skew", "upgrade_args")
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
func (j Request) words(command string) []string { return strings.Fields(os.Expand(command, j.Getenv)) }

package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

const (
	// groupAnnotation names the heading that a flag stands under in the help.
	groupAnnotation  = "group"
	testsHeading     = "Tests"
	spreadingHeading = "Spreading and flakes"

	extractUsage = "Kubernetes `version`: v1.33.4, release/stable, ci/latest, gs://..., a directory"
)

// runFlags are the flags of a run, as typed.
type runFlags struct {
	set *pflag.FlagSet

	up, test, down bool
	build          string
	extract        []string

	clusterFlags
	addons             []string
	kubeconfig         string
	nodes, hollowNodes int

	selectionFlags
	parallel        parallelism
	testCmd         string
	testCmdArgs     []string
	clusters        int
	retries, repeat int
	untilItFails    bool
	dump, upload    string
	budgets         run.Budgets
	keepOnFailure   bool
	ttl             time.Duration
	checkLeaks      bool
	stage           string
	publish, save   string
	dryRun, verbose bool
	output          outputFormat
	file            fileFlags

	old legacy.Flags
	// scripted says that the deployment is one of the old ones, which work in a Kubernetes tree.
	scripted bool
}

// clusterFlags name a cluster, or a kind of cluster.
type clusterFlags struct {
	deployment, cluster string
	options             []string
}

// selectionFlags name a suite and some of its specs.
type selectionFlags struct {
	suite, testArgs        string
	focus, skip            []string
	labelFilter, specsFile string
	shard, rerunFailed     string
	timings                []string
	owners                 string
}

// group defines flags under one heading of the help.
func group(set *pflag.FlagSet, heading string, define func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	flags.SortFlags, set.SortFlags = false, false
	define(flags)
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{groupAnnotation: {heading}} })
	set.AddFlagSet(flags)
}

func (f *runFlags) define(set *pflag.FlagSet) {
	f.set = set
	group(set, "Phases", func(s *pflag.FlagSet) {
		s.StringVar(&f.build, "build", "", "build Kubernetes in its checkout, by `strategy` quick, release or host-go")
		s.Lookup("build").NoOptDefVal = "true"
		s.StringArrayVar(&f.extract, "extract", nil, extractUsage)
		s.BoolVar(&f.up, "up", false, "create the cluster")
		s.BoolVar(&f.test, "test", false, "run the tests")
		s.BoolVar(&f.down, "down", false, "remove the cluster")
	})
	group(set, "Cluster", func(s *pflag.FlagSet) {
		f.clusterFlags.define(s)
		s.StringVar(&f.cluster, "cluster", "", "the cluster's `name` (default: a new one, or the only one kept)")
		s.IntVar(&f.nodes, "nodes", 0, "number of nodes (default: the deployer's, 3 for local)")
		s.IntVar(&f.hollowNodes, "kubemark-nodes", 0, "number of hollow nodes, with --deployment=kubemark")
		s.StringVar(&f.kubeconfig, "kubeconfig", "", "the `file` that leads to the cluster, with --deployment=existing")
		s.StringSliceVar(&f.addons, "addons", nil, "add-ons to install, or none (default: what the built-in specs need)")
	})
	group(set, testsHeading, func(s *pflag.FlagSet) {
		f.defineSelection(s)
		s.Var(&f.parallel, "ginkgo-parallel", "Ginkgo processes on each cluster")
		s.Lookup("ginkgo-parallel").NoOptDefVal = strconv.Itoa(legacy.BareParallelism)
		s.StringVar(&f.testCmd, "test-cmd", "", "run this `program` as the test; implies --test")
		s.StringArrayVar(&f.testCmdArgs, "test-cmd-args", nil, "one `argument` of --test-cmd; repeatable")
	})
	group(set, spreadingHeading, func(s *pflag.FlagSet) {
		s.IntVar(&f.clusters, "clusters", 1, "spread the specs over this many clusters")
		f.defineSpreading(s)
		s.IntVar(&f.retries, "retries", 0, "further attempts for a failed spec, which is then flaky")
		s.IntVar(&f.repeat, "repeat", 0, "run each spec this many times, and give its failure rate")
		s.BoolVar(&f.untilItFails, "until-it-fails", false, "repeat until a spec fails")
	})
	group(set, "Run", func(s *pflag.FlagSet) {
		f.file.define(s)
		defineDump(s, &f.dump)
		s.DurationVar(&f.budgets.Timeout, "timeout", 0, "limit for everything before teardown")
		s.DurationVar(&f.budgets.Up, "up-timeout", 0, "limit for creating the cluster (default: --timeout, else 1h)")
		s.DurationVar(&f.budgets.Grace, "grace-period", run.DefaultGrace, "time from interrupting a step to killing it")
		s.BoolVar(&f.keepOnFailure, "keep-on-failure", false, "keep a failed run's cluster for debugging")
		s.DurationVar(&f.ttl, "ttl", 24*time.Hour, "when a kept cluster expires; 0 is never")
		s.StringVar(&f.upload, "upload", "", "copy the run directory to this gs:// `URL`, in Prow's layout")
		s.BoolVar(&f.dryRun, "dry-run", false, "print the plan and do nothing")
		f.output.define(s)
		s.BoolVarP(&f.verbose, "verbose", "v", false, "stream every step's output")
	})
	group(set, moreHeading, func(s *pflag.FlagSet) {
		s.DurationVar(&f.budgets.Dump, "dump-timeout", 0, "limit for collecting logs (default: a sixth of --timeout, from 10s to 1h; else 10m)")
		s.DurationVar(&f.budgets.Down, "down-timeout", 0, "limit for removing the cluster (default: half of --timeout, from 30s to 1h; else 30m)")
		s.DurationVar(&f.budgets.Upload, "upload-timeout", 0, "limit for --upload (default: a sixth of --timeout, from 1m to 1h; else 10m)")
		s.BoolVar(&f.checkLeaks, "check-leaked-resources", false, "compare the cloud account before and after; exit 4 if it grew")
		s.StringVar(&f.stage, "stage", "", "copy the build to this gs:// `URL`")
		s.StringVar(&f.publish, "publish", "", "after a clean run, write the version to this gs:// `URL`")
		s.StringVar(&f.save, "save", "", "copy a kept cluster's kubeconfig and version to this gs:// `URL`; without --up, use that copy")
		f.defineOwners(s)
	})
	f.old.Define(set)
}

func defineExtract(s *pflag.FlagSet, value *string) {
	s.StringVar(value, "extract", "", extractUsage)
}

func defineDump(s *pflag.FlagSet, value *string) {
	s.StringVar(value, "dump", "", "`directory` for logs and reports (default: $ARTIFACTS, else ./_artifacts)")
}

func (f *clusterFlags) define(s *pflag.FlagSet) {
	s.StringVar(&f.deployment, "deployment", "", "what makes the cluster: a `deployer` or a plugin")
	s.StringArrayVar(&f.options, "option", nil, "a setting, as `KEY=VALUE`; repeatable; see \"kubetest help options\"")
}

func (f *selectionFlags) defineSuite(s *pflag.FlagSet) {
	s.StringVar(&f.suite, "suite", "", "builtin (the default), kubernetes, a Ginkgo test binary, or a Go `package`")
	s.StringVar(&f.testArgs, "test_args", "", "further `flags` for the suite, split at white space")
}

func (f *selectionFlags) defineSelection(s *pflag.FlagSet) {
	f.defineSuite(s)
	s.StringArrayVar(&f.focus, "focus", nil, "run the specs that match this `regexp`; repeatable")
	s.StringArrayVar(&f.skip, "skip", nil, "leave out the specs that match this `regexp`; repeatable")
	s.StringVar(&f.labelFilter, "label-filter", "", "run the specs whose labels satisfy this Ginkgo `query`")
	s.StringVar(&f.specsFile, "specs-file", "", "run the specs named in this `file`, one a line")
}

func (f *selectionFlags) defineSpreading(s *pflag.FlagSet) {
	s.StringVar(&f.shard, "shard", "", "run part `I/N` of the specs, from 1; auto/N in an Indexed Job")
	s.StringArrayVar(&f.timings, "timings", nil, "balance by the durations in this earlier run `directory`")
	s.StringVar(&f.rerunFailed, "rerun-failed", "", "run what failed or did not run in this run `directory`")
}

func (f *selectionFlags) defineOwners(s *pflag.FlagSet) {
	s.StringVar(&f.owners, "owners", "", "the owners `file` (default: ./"+ownersFile+", else the built-in suites' own)")
}

// parallelism is --ginkgo-parallel; 0 leaves the choice to the tester.
type parallelism int

func (p *parallelism) String() string { return strconv.Itoa(int(*p)) }
func (p *parallelism) Type() string   { return "int" }

func (p *parallelism) Set(value string) error {
	n, err := strconv.Atoi(value)
	switch {
	case value == "":
		n = 0
	case value == "true":
		n = legacy.BareParallelism
	case err != nil || n < 1:
		return errors.New("want a whole number, at least 1")
	}
	*p = parallelism(n)
	return nil
}

// outputFormat is --output.
type outputFormat struct{ json bool }

func (o *outputFormat) define(s *pflag.FlagSet) {
	s.VarP(o, "output", "o", "json prints the result on stdout")
	s.Lookup("output").DefValue = ""
}

func (o *outputFormat) Type() string { return "string" }

func (o *outputFormat) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *outputFormat) Set(value string) error {
	if o.json = value == "json"; !o.json && value != "text" {
		return errors.New("want text or json")
	}
	return nil
}

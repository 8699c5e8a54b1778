package cli

import (
	"cmp"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
)

const (
	// groupAnnotation names the heading that a flag stands under in the help.
	groupAnnotation = "group"

	extractUsage = "Kubernetes `version`: v1.33.4, release/stable, ci/latest, gs://..., a directory"
)

// runFlags are the flags of a run.
type runFlags struct {
	set *pflag.FlagSet
	// typed names the flags that the command line gave, as opposed to a variable or the file.
	typed map[string]bool
	// typedOptions and typedEnv are the values of --option and --env that it gave.
	typedOptions, typedEnv []string

	command      []string // the words after --
	blankCommand bool     // --test-cmd was typed with no value
	notices      []string
	variant      string

	up, test, down, all bool
	build               string
	extract             []string

	clusterFlags
	addons             []string
	kubeconfig         string
	nodes, hollowNodes int
	spare              bool

	apply, images, env []string
	registry           string
	simulate           simulation

	selectionFlags
	parallel         parallelism
	testCmd          string
	testCmdArgs      []string
	clusters         int
	retries, repeat  int
	untilItFails     bool
	fresh            bool
	upgrade          string
	controlPlaneOnly bool
	matrix           []string
	matrixParallel   int

	dump, upload    string
	timeouts        job.Timeouts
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

func newRunFlags() *runFlags {
	f := &runFlags{}
	f.define(pflag.NewFlagSet("kubetest", pflag.ContinueOnError))
	f.set.SetOutput(io.Discard)
	return f
}

// offer gives a command some of a run's flags.
func (f *runFlags) offer(to *pflag.FlagSet, names ...string) {
	to.SortFlags = false
	for _, name := range names {
		to.AddFlag(f.set.Lookup(name))
	}
	f.set = to
}

// testFlags name the flags that only tests have a use for, and that therefore imply --test.
func testFlags() []string {
	return []string{
		"suite", "tags", "focus", "skip", "label-filter", "specs-file", "shard", "timings", "rerun-failed", "test_args", "ginkgo-parallel",
		"retries", "repeat", "until-it-fails", "race", "cover", "fresh", "upgrade",
	}
}

// says reports whether a flag was set to something. Wrappers pass flags that are empty or off.
func (f *runFlags) says(name string) bool {
	flag := f.set.Lookup(name)
	if flag == nil || !flag.Changed {
		return false
	}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return cmp.Or(list.GetSlice()...) != ""
	}
	value := flag.Value.String()
	return value != "" && (flag.Value.Type() == "string" || value != "0" && value != "false")
}

// clusterFlags name a cluster, or a kind of cluster.
type clusterFlags struct {
	deployment, cluster string
	options             []string
}

// selectionFlags name suites and some of their tests.
type selectionFlags struct {
	suites, tags, testArgs []string
	race, cover            bool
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
		s.BoolVar(&f.up, "up", false, "create the cluster and set it up")
		s.BoolVar(&f.test, "test", false, "run the tests; every flag that is about tests implies it")
		s.BoolVar(&f.down, "down", false, "remove the cluster")
		s.BoolVar(&f.all, "all", false, "with --down alone: remove every kept cluster and every spare")
	})
	group(set, "Cluster", func(s *pflag.FlagSet) {
		f.clusterFlags.define(s)
		s.StringArrayVar(&f.extract, "extract", nil, extractUsage)
		s.IntVar(&f.nodes, "nodes", 0, "number of nodes (default: the deployer's, 3 for local)")
		s.StringVar(&f.cluster, "cluster", "", "the cluster's `name` (default: a new one, or the project's kept one)")
		s.StringVar(&f.kubeconfig, "kubeconfig", "", "the `file` that leads to the cluster, with --deployment=existing")
		s.BoolVar(&f.spare, "spare", false, "take a waiting cluster if one fits, and leave a new one waiting")
	})
	group(set, "Set-up", func(s *pflag.FlagSet) {
		s.StringArrayVar(&f.images, "image", nil, "build an image, as `NAME=SOURCE`, from Go, a Dockerfile or an archive; repeatable")
		s.StringSliceVar(&f.addons, "addons", nil, "add-ons to install, or none (default: what the built-in specs need)")
		s.StringArrayVar(&f.apply, "apply", nil, "apply the manifests at this `path` or URL, and wait until they are ready; repeatable")
		s.Var(&f.simulate, "simulate", "let hollow nodes simulate every container, or follow these `rules`")
		s.Lookup("simulate").NoOptDefVal = "true"
		s.StringArrayVar(&f.env, "env", nil, "a variable for steps and tests, as `NAME=VALUE`; repeatable")
	})
	group(set, "Tests", func(s *pflag.FlagSet) {
		s.StringArrayVar(&f.suites, "suite", nil, "Go `packages` such as ./..., a test binary, builtin, kubernetes or node; repeatable")
		s.StringSliceVar(&f.tags, "tags", nil, "Go build tags for the packages")
		s.StringArrayVar(&f.focus, "focus", nil, "run the tests that match this `regexp`; repeatable")
		s.StringArrayVar(&f.skip, "skip", nil, "leave out the tests that match this `regexp`; repeatable")
		s.StringVar(&f.labelFilter, "label-filter", "", "run the specs whose labels satisfy this Ginkgo `query`")
		s.StringVar(&f.rerunFailed, "rerun-failed", "", "run what failed or did not run in this run `directory`")
		s.IntVar(&f.retries, "retries", 0, "further attempts for a failed test, which is then flaky")
		s.IntVar(&f.repeat, "repeat", 0, "run each test this many times, and give its failure rate")
		s.StringVar(&f.shard, "shard", "", "run part `I/N` of the tests, from 1; auto/N in an Indexed Job")
		s.StringArrayVar(&f.matrix, "matrix", nil, "run the job for each value of a flag or an option, as `KEY=A,B`; repeatable")
		s.StringVar(&f.upgrade, "upgrade", "", "run the tests, upgrade the cluster to this `version`, and run them again")
	})
	group(set, "Run", func(s *pflag.FlagSet) {
		f.file.define(s)
		defineDump(s, &f.dump)
		s.DurationVar(&f.timeouts.Timeout, "timeout", 0, "limit for everything before teardown")
		s.BoolVar(&f.keepOnFailure, "keep-on-failure", false, "keep a failed run's cluster for debugging")
		s.BoolVar(&f.dryRun, "dry-run", false, "print the plan and do nothing")
		f.output.define(s)
		s.BoolVarP(&f.verbose, "verbose", "v", false, "stream every step's output")
	})
	group(set, morePrefix+"tests", func(s *pflag.FlagSet) {
		s.StringVar(&f.testCmd, "test-cmd", "", "run this `program` as a test, as -- does")
		s.StringArrayVar(&f.testCmdArgs, "test-cmd-args", nil, "one `argument` of --test-cmd; repeatable")
		s.StringArrayVar(&f.testArgs, "test_args", nil, "further `flags` for the suites, split at white space; repeatable")
		s.StringVar(&f.specsFile, "specs-file", "", "run the tests named in this `file`, one a line")
		s.BoolVar(&f.race, "race", false, "build Go tests with the race detector")
		s.BoolVar(&f.cover, "cover", false, "write the Go tests' coverage to coverage.out in the run directory")
		s.Var(&f.parallel, "ginkgo-parallel", "Ginkgo processes on each cluster")
		s.Lookup("ginkgo-parallel").NoOptDefVal = strconv.Itoa(legacy.BareParallelism)
		s.IntVar(&f.clusters, "clusters", 1, "spread the tests over this many clusters")
		s.StringArrayVar(&f.timings, "timings", nil, "balance by the durations in this earlier run `directory`")
		s.BoolVar(&f.untilItFails, "until-it-fails", false, "repeat until a test fails")
		s.BoolVar(&f.fresh, "fresh", false, "use a new cluster, set up alike, for each package, test step and repeat")
		s.StringVar(&f.owners, "owners", "", "the owners `file` (default: ./"+ownersFile+", else the built-in suites' own)")
	})
	group(set, morePrefix+"clusters", func(s *pflag.FlagSet) {
		s.DurationVar(&f.ttl, "ttl", 24*time.Hour, "when a kept cluster expires; 0 is never")
		s.IntVar(&f.hollowNodes, "kubemark-nodes", 0, "number of hollow nodes, with --deployment=kubemark")
		s.StringVar(&f.registry, "image-registry", "", "push the images under this `prefix`, for a cluster that cannot load them")
		s.IntVar(&f.matrixParallel, "matrix-parallel", 0, "variants that run at once (default: what the cores and the memory allow)")
		s.BoolVar(&f.controlPlaneOnly, "control-plane-only", false, "stop an upgrade after the control plane, to test version skew")
		s.BoolVar(&f.checkLeaks, "check-leaked-resources", false, "compare the cloud account before and after; exit 4 if it grew")
	})
	group(set, morePrefix+"time", func(s *pflag.FlagSet) {
		s.DurationVar(&f.timeouts.Up, "up-timeout", 0, "limit for creating the cluster (default: --timeout, else 1h)")
		s.DurationVar(&f.timeouts.Grace, "grace-period", job.DefaultGrace, "time from interrupting a step to killing it")
		s.DurationVar(&f.timeouts.Dump, "dump-timeout", 0, "limit for collecting logs (default: a sixth of --timeout, from 10s to 1h; else 10m)")
		s.DurationVar(&f.timeouts.Down, "down-timeout", 0, "limit for removing the cluster (default: half of --timeout, from 30s to 1h; else 30m)")
		s.DurationVar(&f.timeouts.Upload, "upload-timeout", 0, "limit for --upload (default: a sixth of --timeout, from 1m to 1h; else 10m)")
	})
	group(set, morePrefix+"builds and buckets", func(s *pflag.FlagSet) {
		s.StringVar(&f.build, "build", "", "build Kubernetes in its checkout, by `strategy` quick, release or host-go")
		s.Lookup("build").NoOptDefVal = "true"
		s.StringVar(&f.stage, "stage", "", "copy the build to this gs:// `URL`")
		s.StringVar(&f.publish, "publish", "", "after a clean run, write the version to this gs:// `URL`")
		s.StringVar(&f.save, "save", "", "copy a kept cluster's kubeconfig and version to this gs:// `URL`; without --up, use that copy")
		s.StringVar(&f.upload, "upload", "", "copy the run directory to this gs:// `URL`, in Prow's layout")
	})
	f.old.Define(set)
}

func defineDump(s *pflag.FlagSet, value *string) {
	s.StringVar(value, "dump", "", "`directory` for logs and reports (default: $ARTIFACTS, else ./_artifacts)")
}

func (f *clusterFlags) define(s *pflag.FlagSet) {
	s.StringVar(&f.deployment, "deployment", "", "what makes the cluster: a `deployer` or a plugin")
	s.StringArrayVar(&f.options, "option", nil, "a setting, as `KEY=VALUE`; repeatable; see \"kubetest help options\"")
}

// simulation is --simulate: true, or rules as kubetest.yaml writes them.
type simulation struct {
	deployers.Simulation
	text string
}

func (s *simulation) String() string { return s.text }
func (s *simulation) Type() string   { return "rules" }

func (s *simulation) Set(value string) error {
	*s = simulation{text: value}
	return yaml.Unmarshal([]byte(value), &s.Simulation)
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

// Package config holds the job document. The file, a profile, the environment, the flags,
// a variant and a dialect each make a patch to it, and Apply joins them.
package config

import (
	"time"

	"github.com/kubetest/kubetest/deployers"
)

// Document is all that a user can say about a job. A patch is a Document with only some of its settings given.
// A field is a setting's one declaration: its flag, variable, key, schema, help and place in a rerun line
// follow from its type and its tags, which Entry describes.
type Document struct {
	Up   Setting[bool] `heading:"Phases" key:"up" for:"phase" is:"no-variable shared" help:"create the cluster and set it up"`
	Test Setting[bool] `key:"test" for:"phase" is:"no-variable" help:"run the tests; every flag that is about tests implies it"`
	Down Setting[bool] `key:"down" for:"phase" is:"no-variable shared" help:"remove the cluster"`
	All  Setting[bool] `key:"all" is:"no-variable no-key shared" help:"with --down alone: remove every kept cluster and every spare"`

	Deployment Setting[string]   `heading:"Cluster" key:"deployment" arg:"DEPLOYER" is:"shape once" also:"doctor sweep" help:"what makes the cluster: a deployer or a plugin"`
	Options    Setting[Pairs]    `key:"option" arg:"KEY=VALUE" is:"shape" also:"doctor sweep" help:"a setting, as KEY=VALUE; repeatable; see \"kubetest help options\""`
	Extract    Setting[[]string] `key:"extract" arg:"VERSION" path:"dotted" is:"shape" also:"list owners" help:"Kubernetes version: v1.33.4, release/stable, ci/latest, gs://..., a directory"`
	Nodes      Setting[int]      `key:"nodes" is:"shape" help:"number of nodes (default: the deployer's, 3 for local)"`
	Cluster    Setting[string]   `key:"cluster" arg:"NAME" is:"no-variable shared once" also:"reset upgrade exec" help:"the cluster's name (default: a new one, or the project's kept one)"`
	Kubeconfig Setting[string]   `key:"kubeconfig" arg:"FILE" path:"always" is:"once" option:"kubeconfig" needs:"existing" help:"the file that leads to the cluster, with --deployment=existing"`
	Spare      Setting[bool]     `key:"spare" is:"new-cluster" also:"reset" help:"take a waiting cluster if one fits, and leave a new one waiting"`

	Images   Setting[Images]               `heading:"Set-up" key:"images" flag:"image" arg:"NAME=SOURCE" is:"once" help:"build an image, as NAME=SOURCE, from Go, a Dockerfile or an archive; repeatable"`
	Addons   Setting[List]                 `key:"addons" help:"add-ons to install, or none (default: what the built-in specs need)"`
	Apply    Setting[[]string]             `key:"apply" arg:"PATH" path:"unless-url" help:"apply the manifests at this path or URL, and wait until they are ready; repeatable"`
	Simulate Setting[deployers.Simulation] `key:"simulate" arg:"RULES" bare:"true" help:"let hollow nodes simulate every container, or follow these rules"`
	Pull     Setting[bool]                 `key:"pull" is:"shape" option:"pull" help:"on local, pull and really run each image that no simulate rule matches"`
	Env      Setting[Pairs]                `key:"env" arg:"NAME=VALUE" also:"list owners exec" help:"a variable for steps and tests, as NAME=VALUE; repeatable"`
	Steps    Setting[Steps]                `key:"steps" is:"no-flag no-variable" help:"what to do on the cluster, in order"`

	Suites      Setting[[]string] `heading:"Tests" key:"suite" arg:"PACKAGES" path:"package" for:"suites" is:"test" also:"list owners" help:"Go packages such as ./..., a test binary, builtin, kubernetes or node; repeatable"`
	Tags        Setting[List]     `key:"tags" for:"suites" is:"test suite-only" also:"list owners" help:"Go build tags for the packages"`
	Focus       Setting[[]string] `key:"focus" arg:"REGEXP" for:"suites" is:"test filter" also:"list" help:"run the tests that match this regexp; repeatable"`
	Skip        Setting[[]string] `key:"skip" arg:"REGEXP" for:"suites" is:"test filter" also:"list" help:"leave out the tests that match this regexp; repeatable"`
	LabelFilter Setting[string]   `key:"label-filter" arg:"QUERY" for:"suites" is:"test filter once" also:"list" help:"run the specs whose labels satisfy this Ginkgo query"`
	RerunFailed Setting[string]   `key:"rerun-failed" arg:"DIRECTORY" path:"always" for:"suites" is:"test once no-rerun undone" also:"list" help:"run what failed or did not run in this run directory"`
	Retries     Setting[int]      `key:"retries" for:"suites" is:"test" help:"further attempts for a failed test, which is then flaky"`
	Repeat      Setting[int]      `key:"repeat" min:"1" for:"tests" is:"test" help:"run each test this many times, and give its failure rate"`
	Shard       Setting[string]   `key:"shard" arg:"I/N" for:"suites" is:"test once no-rerun undone" also:"list" help:"run part I/N of the tests, from 1; auto/N in an Indexed Job"`
	Matrix      Setting[Matrix]   `key:"matrix" arg:"KEY=A,B" is:"shared once no-rerun undone" help:"run the job for each value of a flag or an option, as KEY=A,B; repeatable"`
	Upgrade     Setting[string]   `key:"upgrade" arg:"VERSION" for:"tests" is:"test once" help:"run the tests, upgrade the cluster to this version, and run them again"`

	Config        Setting[string]        `heading:"Run" key:"config" arg:"FILE" is:"no-key once no-rerun" also:"list owners reset upgrade exec" help:"read flags from this file, or none (default: ./kubetest.yaml, if it exists)"`
	Profile       Setting[string]        `key:"profile" arg:"NAME" is:"no-key once no-rerun" also:"list owners reset upgrade exec" help:"use the file's profile of this name"`
	Dump          Setting[string]        `key:"dump" arg:"DIRECTORY" path:"always" variable:"ARTIFACTS" for:"removal" is:"shared no-rerun" also:"reset upgrade report history" help:"directory for logs and reports (default: $ARTIFACTS, else ./_artifacts)"`
	Timeout       Setting[time.Duration] `key:"timeout" also:"reset upgrade" help:"limit for everything before teardown"`
	KeepOnFailure Setting[bool]          `key:"keep-on-failure" is:"new-cluster" also:"reset" help:"keep a failed run's cluster for debugging"`
	DryRun        Setting[bool]          `key:"dry-run" is:"shared" also:"reset upgrade" help:"print the plan and do nothing"`
	Output        Setting[Output]        `key:"output" short:"o" for:"removal" is:"shared no-rerun" also:"list reset upgrade report history sweep" help:"json prints the result on stdout"`
	Verbose       Setting[bool]          `key:"verbose" short:"v" for:"removal" also:"reset upgrade" help:"stream every step's output"`

	TestCmd      Setting[string]        `heading:"More about tests" key:"test-cmd" arg:"PROGRAM" path:"program" for:"command" is:"no-variable once" help:"run this program as a test, as -- does"`
	TestCmdArgs  Setting[[]string]      `key:"test-cmd-args" arg:"ARGUMENT" for:"command" is:"no-variable verbatim" help:"one argument of --test-cmd; repeatable"`
	TestArgs     Setting[[]string]      `key:"test_args" arg:"FLAGS" for:"suites" is:"test suite-only verbatim" also:"list owners" help:"further flags for the suites, split at white space; repeatable"`
	SpecsFile    Setting[string]        `key:"specs-file" arg:"FILE" path:"always" for:"suites" is:"test once no-rerun undone" also:"list" help:"run the tests named in this file, one a line"`
	Race         Setting[bool]          `key:"race" for:"suites" is:"test suite-only" help:"build Go tests with the race detector"`
	Cover        Setting[bool]          `key:"cover" for:"suites" is:"test suite-only" help:"write the coverage of Go tests, and of the images' Go programs in their pods, to coverage.out"`
	Parallel     Setting[Parallelism]   `key:"ginkgo-parallel" bare:"25" for:"suites" is:"test suite-only" help:"Ginkgo processes on each cluster"`
	Clusters     Setting[int]           `key:"clusters" default:"1" min:"1" is:"no-rerun" help:"spread the tests over this many clusters"`
	Timings      Setting[[]string]      `key:"timings" arg:"DIRECTORY" path:"always" for:"suites" is:"test no-rerun" also:"list" help:"balance by the durations in this earlier run directory"`
	UntilItFails Setting[bool]          `key:"until-it-fails" for:"tests" is:"test" help:"repeat until a test fails"`
	Fresh        Setting[bool]          `key:"fresh" for:"tests" is:"test" help:"use a new cluster, set up alike, for each package, test step and repeat"`
	Owners       Setting[string]        `key:"owners" arg:"FILE" path:"always" also:"list owners history" help:"the owners file (default: ./test_owners.csv, else the built-in suites' own)"`
	TestTimeout  Setting[time.Duration] `key:"test-timeout" for:"tests" is:"test" help:"fail a test that takes longer, with its stack, and go on with the others"`

	TTL              Setting[time.Duration] `heading:"More about clusters" key:"ttl" default:"24h0m0s" is:"new-cluster" also:"reset" help:"when a kept cluster expires; 0 is never"`
	HollowNodes      Setting[int]           `key:"kubemark-nodes" min:"1" is:"shape" option:"hollow-nodes" needs:"kubemark" help:"number of hollow nodes, with --deployment=kubemark"`
	Registry         Setting[string]        `key:"image-registry" arg:"PREFIX" help:"push the images under this prefix, for a cluster that cannot load them"`
	RegistryMirror   Setting[string]        `key:"registry-mirror" arg:"URL" is:"shape" option:"registry-mirror" help:"on local and kind, pull every image from this registry, by its path"`
	MatrixParallel   Setting[int]           `key:"matrix-parallel" min:"1" is:"shared no-rerun" help:"variants that run at once (default: what the cores and the memory allow)"`
	ControlPlaneOnly Setting[bool]          `key:"control-plane-only" also:"upgrade" help:"stop an upgrade after the control plane, to test version skew"`
	CheckLeaks       Setting[bool]          `key:"check-leaked-resources" for:"up-and-down" is:"new-cluster" help:"compare the cloud account before and after; exit 4 if it grew"`

	UpTimeout     Setting[time.Duration] `heading:"More about time" key:"up-timeout" help:"limit for creating the cluster (default: --timeout, else 1h)"`
	Grace         Setting[time.Duration] `key:"grace-period" default:"30s" help:"time from interrupting a step to killing it"`
	DumpTimeout   Setting[time.Duration] `key:"dump-timeout" for:"removal" help:"limit for collecting logs (default: a sixth of --timeout, from 10s to 1h; else 10m)"`
	DownTimeout   Setting[time.Duration] `key:"down-timeout" for:"removal" help:"limit for removing the cluster (default: half of --timeout, from 30s to 1h; else 30m)"`
	UploadTimeout Setting[time.Duration] `key:"upload-timeout" help:"limit for --upload (default: a sixth of --timeout, from 1m to 1h; else 10m)"`

	Build   Setting[string] `heading:"More about builds and buckets" key:"build" arg:"STRATEGY" bare:"true" for:"up" is:"no-variable shape shared" help:"build Kubernetes in its checkout, by strategy quick, release or host-go"`
	Stage   Setting[string] `key:"stage" arg:"URL" for:"up" is:"no-rerun" help:"copy the build to this gs:// URL"`
	Publish Setting[string] `key:"publish" arg:"URL" for:"tests" is:"no-rerun undone" help:"after a clean run, write the version to this gs:// URL"`
	Save    Setting[string] `key:"save" arg:"URL" help:"copy a kept cluster's kubeconfig and version to this gs:// URL; without --up, use that copy"`
	Upload  Setting[string] `key:"upload" arg:"URL" is:"shared no-rerun undone" help:"copy the run directory to this gs:// URL, in Prow's layout"`

	// Command holds the words after --.
	Command Setting[[]string] `is:"no-flag no-key no-variable"`
	// Variant names the document among those of a matrix.
	Variant Setting[string] `is:"no-flag no-key no-variable"`

	// Dialect, if set, points to a struct that declares further settings in the same way.
	Dialect Dialect
}

// HasCommand reports whether a flag, or the words after --, name a test command.
func (d *Document) HasCommand() bool { return d.TestCmd.Value != "" || len(d.Command.Value) > 0 }

// Tests reports whether the job has a test phase.
func (d *Document) Tests() bool { return d.Test.Value || d.HasCommand() }

// TypedCommand reports whether the command line itself names a test command.
func (d *Document) TypedCommand() bool { return d.TestCmd.Typed() || d.Command.Typed() }

func (d *Document) typedPhases() bool { return d.Up.Typed() || d.Test.Typed() || d.Down.Typed() }

// TypedTests reports whether the command line itself asks for tests.
func (d *Document) TypedTests() bool {
	return d.Test.Typed() || d.TypedCommand() || d.has(func(e Entry) bool { return e.Is(ImpliesTest) && e.Typed() })
}

// ImpliesTest reports whether some settings are of use to tests alone, which would otherwise pass without running.
func (d *Document) ImpliesTest() bool {
	_, tests := d.Steps.Value.Divide()
	return len(tests) > 0 && !d.typedPhases() || d.has(func(e Entry) bool { return e.Is(ImpliesTest) && e.Says() })
}

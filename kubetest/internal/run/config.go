// Package run turns a Config into a Plan, executes it as a stream of events, and
// finishes the runs whose process died. It knows no concrete deployer.
package run

import (
	"maps"
	"time"

	"github.com/kubetest/kubetest/artifacts/owners"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Config is a validated request for a run. Its paths are absolute.
type Config struct {
	Args  []string // the command line, for the record
	Rerun []string // the command that repeats the run, less its selection
	Dump  string

	Up, Down bool
	Clusters Clusters
	Release  Release
	Tree     Tree
	Budgets  Budgets

	// Suite is nil when no Ginkgo suite is to run.
	Suite *Suite
	// Repeat and UntilItFails apply to the suite and to scripts that are tests.
	Repeat       int
	UntilItFails bool
	// Scripts run in order after the suite, or in its place; see Script.When.
	Scripts []Script
	Owners  *owners.Table

	CheckLeaks bool
	// SkipDump leaves out the log dump, unless Up failed.
	SkipDump bool
	// PreTestDump, if set, is a directory for a further dump ahead of the tests.
	PreTestDump string
	// Upload, if set, is where the run directory goes in the end, laid out for Job.
	Upload *bucket.URL
	Job    bucket.Job

	Metadata map[string]string
	// MetadataFiles are JSON files of the run directory that join Metadata at the end.
	MetadataFiles []string
	Notices       []string
}

// Clusters says which clusters a run uses and what they are made of.
type Clusters struct {
	Names []string
	// Kept says that they are in the ledger already.
	Kept     bool
	Deployer Deployer
	Options  deployers.Options
	Nodes    int
	// Replace removes a cluster of the same name before Up, as the old kubetest did.
	// It also brings the old names and the old layout of the log dump.
	Replace bool
	// Predecessor says that the cluster to replace is in the ledger.
	Predecessor bool

	// Addons are installed in any case; with AutoAddons, so are those that the planned specs need.
	Addons     []deployers.Addon
	AutoAddons bool

	KeepOnFailure bool
	// TTL is how long a cluster is kept; 0 is for ever.
	TTL time.Duration
}

// Release says which Kubernetes to use and what to do with it.
type Release struct {
	Extract release.Extract
	// Chosen says that the user named a version or asked for a build.
	Chosen bool
	Build  release.Strategy
	Stage  *release.Staging
	// Publish gets the version after a clean run, and Save the kubeconfig after Up.
	Publish, Save *bucket.URL
	// Load is an earlier run's Save, whose version and kubeconfig this run uses.
	Load *bucket.URL
}

// Suite is a Ginkgo suite and the part of it to run.
type Suite struct {
	Source    tester.Source
	Selection tester.Selection
	// Nothing, if set, says why the selection is known to be empty.
	Nothing  string
	Shard    tester.Shard
	Timings  tester.Timings
	Parallel int
	Retries  int
}

// HasTests reports whether tests were asked for.
func (c Config) HasTests() bool {
	for _, script := range c.Scripts {
		if script.Kind == Test {
			return true
		}
	}
	return c.Suite != nil
}

// withOption returns a copy, since Configs and Refs share their options.
func withOption(options deployers.Options, key, value string) deployers.Options {
	changed := deployers.Options{}
	maps.Copy(changed, options)
	changed[key] = value
	return changed
}

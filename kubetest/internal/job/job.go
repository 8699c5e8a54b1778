// Package job says what a run is to do. Flags, kubetest.yaml and the old kubetest's
// command line each become a Job, and a Run is a Job that is being carried out.
package job

import (
	"io"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// Job is a validated request for a run. Its paths are absolute.
type Job struct {
	Args  []string // the command line, for the record
	Rerun Rerun
	Dump  string
	// Variant names the job among those of Matrix.
	Variant string
	Matrix  []string
	// VariantClusters are the IDs of the kept clusters of a whole matrix, whose report it continues.
	VariantClusters []string

	Clusters Clusters
	// Down removes the clusters at the end.
	Down     bool
	Release  Release
	Timeouts Timeouts

	// Env is added to the environment of every step.
	Env    Env
	Images []image.Source
	// Registry is where Images are pushed for a cluster that cannot load them.
	Registry string
	// SetUp belongs to the making of a cluster, and Steps follow it.
	SetUp, Steps []Step
	Tests        Tests
	// Deferred runs at the very end, whatever became of the clusters.
	Deferred []ledger.Cleanup

	CheckLeaks bool
	// Upload, if set, is where the run directory goes in the end, laid out for UploadAs.
	Upload   *bucket.URL
	UploadAs bucket.Job

	// Rows, if set, names the steps in junit_runner.xml.
	Rows     *events.Rows
	Metadata map[string]string
	// MetadataFiles are JSON files of the run directory that join Metadata at the end.
	MetadataFiles []string
	Notices       []string

	// Extension, if set, changes the plan for a front end that has steps of its own.
	Extension Extension
}

// Rerun holds the commands that repeat the job, less its selection of tests.
type Rerun struct {
	// Anywhere makes a cluster of its own. Kept lacks only the --cluster of one that stayed.
	Anywhere, Kept []string
}

// Origin says where a job's clusters come from.
type Origin int

const (
	// Created clusters are made by the run.
	Created Origin = iota
	// Kept clusters are in the ledger.
	Kept
	// Replaced clusters are in the ledger, and make way for new ones like them.
	Replaced
	// Attached clusters were not made by kubetest.
	Attached
)

// Clusters says which clusters a job uses and what they are made of.
type Clusters struct {
	Names  []string
	Origin Origin
	cluster.Request
	// AutoAddons also installs the add-ons that the planned tests need.
	AutoAddons bool

	KeepOnFailure bool
	// TTL is how long a cluster is kept; 0 is for ever.
	TTL time.Duration
	// Spare takes waiting clusters, and leaves others.
	Spare bool
	// All says that Names are all those of the ledger, of which one that cannot be had must not save the others.
	All bool
}

// Creates reports whether the job makes a cluster.
func (c Clusters) Creates() bool {
	return len(c.Names) > 0 && (c.Origin == Created || c.Origin == Replaced)
}

// Recorded reports whether the clusters are in the ledger when the job begins.
func (c Clusters) Recorded() bool { return c.Origin == Kept || c.Origin == Replaced }

// Release says which Kubernetes to use and what to do with it.
type Release struct {
	Extract release.Extract
	// Chosen says that the user named a version or asked for a build.
	Chosen bool
	Build  release.Strategy
	// Built, if set, is what Build has made for an earlier job.
	Built *release.Release
	Stage *release.Staging
	// Publish gets the version after a clean run, and Save the kubeconfig after Up.
	Publish, Save *bucket.URL
	// Load is an earlier run's Save, whose version and kubeconfig this run uses.
	Load *bucket.URL
}

// Builds reports whether the job builds Kubernetes.
func (r Release) Builds() bool { return r.Build.Command() != nil }

// Tests says which tests of the job's steps run, and how.
type Tests struct {
	Selection tester.Selection
	// Nothing, if set, says why the selection is known to be empty.
	Nothing string
	Shard   tester.Shard
	Timings tester.Timings
	Owners  *owners.Table

	Parallel, Retries, Repeat int
	UntilItFails              bool
	// Timeout, if set, is the longest that one test may take.
	Timeout time.Duration
	// Fresh gives each package, test step and repeat a new cluster.
	Fresh bool
	// Cover measures the coverage of suites, and of the Go programs of images.
	Cover bool
	// Stdin, if set, returns the input for one start of a test command.
	Stdin func() io.Reader
}

// AllSteps returns the set-up steps, then the others.
func (j Job) AllSteps() []Step { return slices.Concat(j.SetUp, j.Steps) }

// HasTests reports whether tests were asked for.
func (j Job) HasTests() bool {
	return slices.ContainsFunc(j.AllSteps(), func(s Step) bool { return s.Action.IsTest() })
}

// UsesCluster reports whether the job does more with a cluster than to remove it.
func (j Job) UsesCluster() bool {
	return j.Clusters.Creates() || len(j.AllSteps()) > 0 || len(j.Images) > 0
}

// Removes reports whether the job is to remove clusters that exist already.
func (j Job) Removes() bool { return j.Down && j.Clusters.Recorded() }

// OnlyRemoval returns a job that Removes as this one does, and does nothing else.
func (j Job) OnlyRemoval() Job {
	j.Timeouts.Timeout = 0
	return Job{
		Args: j.Args, Dump: j.Dump, Variant: j.Variant, Matrix: j.Matrix, Down: true, Timeouts: j.Timeouts,
		Clusters: Clusters{Names: j.Clusters.Names, Origin: Kept, Request: cluster.Request{Deployer: j.Clusters.Deployer}},
	}
}

// Policy says what is to become of the job's clusters.
func (j Job) Policy() cluster.Policy {
	policy := cluster.Policy{Fate: ledger.Keep, KeepOnFailure: j.Clusters.KeepOnFailure, TTL: j.Clusters.TTL}
	if j.Down {
		policy.Fate = ledger.Remove
	} else if j.Clusters.Origin == Attached {
		policy.Fate = ledger.Forget
	}
	stays := !j.Down || j.Clusters.KeepOnFailure
	if stays && policy.TTL == 0 {
		return policy
	}
	if stays {
		policy.Life = policy.TTL
	}
	// A cluster whose end can be moved is told its true one when the run is over.
	if j.HasTests() || j.Down || cluster.Can[deployers.Expirer](j.Clusters.Deployer, j.Clusters.Options) {
		policy.Life += j.Timeouts.Whole()
	} else {
		policy.Life += min(j.Timeouts.Up, usualUp)
	}
	return policy
}

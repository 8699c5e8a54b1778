// Package driver is what a kind of test implements, so that package tester can
// select, divide, retry and repeat its tests.
package driver

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

// Tester is one program's tests of one kind: a package's Ginkgo specs, its plain Go tests, or a command.
type Tester interface {
	// List runs no test. It returns them all, and marks those that the filter selects.
	List(context.Context, Filter, Environment) (Listing, error)
	// Run runs tests of the last listing, and may be called for several batches
	// at once. Its error is a fault that is no test's, such as a failed set-up.
	Run(context.Context, Batch) error
}

// ErrNeedsCluster is in the error of a List that may succeed with a cluster.
var ErrNeedsCluster = errors.New("cannot be listed without a cluster")

// Filter chooses tests. A test must satisfy every field that is set.
type Filter struct {
	Focus, Skip []string // regular expressions, of which any one is enough
	Labels      string   // a Ginkgo label query
}

// Environment is where a tester's processes run.
type Environment struct {
	// Wrapper, if set, is put before each command that runs tests.
	Wrapper []string
	Env     []string
	// Variables are those of Env that $(NAME) stands for in arguments.
	Variables variables.Set
	Output    io.Writer
	// Cluster is nil when listing before there is one.
	Cluster *Cluster
}

// With returns the environment with more variables of ours.
func (e Environment) With(entries ...string) Environment {
	e.Env, e.Variables = slices.Concat(e.Env, entries), slices.Concat(e.Variables, entries)
	return e
}

// Cluster is what a tester may need of the cluster under test.
type Cluster struct {
	Kubeconfig, Kubectl string
	Control             wire.Handler // may be nil
	// Node, if set, starts a Ginkgo suite on the cluster's node, in place of this machine.
	Node func(context.Context, deployers.NodeTest) error
	// OwnTest, if set, is a test that kubetest runs itself, in place of a command.
	OwnTest func(context.Context, Batch) error
}

// Listing is a tester's tests, in an order that is the same on every machine.
type Listing struct {
	Package string
	// Description, if set, comes before every name in the text that patterns are matched against.
	Description string
	Tests       []Test
	// Unfiltered says that the filter was not applied.
	Unfiltered bool
	// DefaultProcs is how many processes share a batch unless the user chooses.
	// It is zero for a tester that cannot use several.
	DefaultProcs int
	// CoarseGroups, if set, says why groups are larger than they might need to be, and the remedy.
	CoarseGroups string
}

// Test is a test that can be planned.
type Test struct {
	Name string
	// Title is the name with what the tester's own reports add to it.
	Title    string
	Labels   []string
	Location string
	Selected bool
	// Group, if not zero, is shared by tests that must run together.
	Group int
	// Serial tests overlap with no other on their cluster. HeldBack says that the tester sees to that within a batch.
	Serial, HeldBack bool
	// Bytes is what naming the test adds to a command line, which holds MaxBytes.
	Bytes int
}

// MaxBytes is the most Test.Bytes in a batch that is not Whole. It fits on Linux and macOS.
const MaxBytes = 512 << 10

// Batch is tests to run on one cluster.
type Batch struct {
	Environment
	// Tests are indexes into the listing, in its order. Whole says that they are all that the filter selected.
	Tests []int
	Whole bool
	Procs int
	// Number is unique among the batches of a run.
	Number int64
	// Artifacts is where the tests may write. Subdirectory is its name within the run directory, if it is not that itself.
	Artifacts, Subdirectory string
	// Profiles, if set, is the directory in which each process leaves a coverage profile.
	Profiles string
	Grace    time.Duration // from the SIGINT to the kill
	// Timeout, if not zero, fails a test that runs for longer. A tester that cannot tell its tests apart ignores it.
	Timeout time.Duration
	// Stdin returns the input for one start of a process, or nil.
	Stdin    func() io.Reader
	Reports  *junit.Dir
	Recorder Recorder
}

// Key names a test of the listing or, with Subtest, one within it, such as a case of a command's JUnit.
type Key struct {
	Test    int
	Subtest string
}

// Recorder takes what a tester learns of its tests, from any goroutine. When Run returns,
// a test that is still running has failed, and one that was never reported has not run.
type Recorder interface {
	// Report replaces the test's state. The recorder adds who the test is, and where it ran.
	// A subtest that is first heard of as a passed Group is dropped: it only clears its failure in an earlier try.
	Report(Key, events.Test)
	// Log returns the test's own log, whose end becomes a failure's Output.
	Log(Key) io.WriteCloser
	// Postpone asks for a test to be in a later batch, since this one was stopped for another's fault.
	Postpone(test int)
	Notice(text string)
}

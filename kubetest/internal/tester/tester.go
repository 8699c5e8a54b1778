// Package tester plans and runs the test steps of a job. Selection, shards, several
// clusters, retries and repeats are here, once, for every kind of test; each kind
// implements driver.Tester in a package of its own.
package tester

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/kubetest/internal/tester/command"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

// ErrNoneRan is a step whose only fault is that no test ran.
var ErrNoneRan = errors.New("no test ran")

// Command is a test that cannot be listed. Its Name defaults to the base of its Path.
type Command = command.Command

// Step is one test step of a job.
type Step struct {
	Name    string // unique in the job
	Suite   Source // used unless Command is set
	Command *Command
	// Env is the whole environment for listing; nil is ours. CompileEnv, if not nil, takes its place for compiling.
	Env, CompileEnv []string
	// Variables are those of Env that $(NAME) stands for in arguments.
	Variables variables.Set
	// Without holds labels whose tests this step leaves out.
	Without []string
	// Later, if set, gives the Suite when the step begins, and the step is listed then.
	Later func(context.Context) (Source, error)
}

// PlanOptions says which of a job's tests to run.
type PlanOptions struct {
	Variant   string
	Selection Selection
	Shard     Shard
	Timings   Timings
	// WorkDir is private scratch space that the caller removes. It holds sockets, so its path must be short.
	WorkDir string
	// CacheDir, if set, keeps compiled test binaries between runs. It is ours alone.
	CacheDir string
	Output   io.Writer // of compiling and listing; may be nil
}

// RunDir is the run directory.
type RunDir interface {
	Emit(events.Event)
	Path() string
	// Log creates a log file, whose name may have a directory.
	Log(name string) (w io.WriteCloser, relativePath string, err error)
}

// Target is a cluster to test.
type Target struct {
	Name, Kubeconfig string
	Env              []string      // the tester's whole environment
	Variables        variables.Set // as in a Step
	Wrapper          []string      // if set, is put before each command that runs tests
	Kubectl          string        // may be empty
	Control          wire.Handler  // answers a suite's requests; may be nil
	// Dead, if not nil, yields or is closed when the cluster has died.
	Dead <-chan error
	// Probe, if not nil, is asked after each batch of tests whether the cluster is alive.
	Probe func(context.Context) error
	// NoAPI says that there is no API server for packages to share, so that they run side by side.
	NoAPI bool
	// Node, if set, starts a Ginkgo suite on the cluster's node, in place of this machine.
	Node func(context.Context, deployers.NodeTest) error
	// OwnTest runs a Command that has no Path.
	OwnTest func(context.Context, driver.Batch) error
}

func (t Target) environment(output io.Writer) driver.Environment {
	cluster := &driver.Cluster{Kubeconfig: t.Kubeconfig, Kubectl: t.Kubectl, Control: t.Control, Node: t.Node, OwnTest: t.OwnTest}
	return driver.Environment{Wrapper: t.Wrapper, Env: t.Env, Variables: t.Variables, Output: output, Cluster: cluster}
}

// RunOptions says how to run a step.
type RunOptions struct {
	Targets      []Target
	Parallel     int // Ginkgo processes on each cluster; 0 is the suite's default
	Retries      int // further attempts at a test that fails
	Repeat       int // how often each test runs; with UntilItFails, 0 is without end
	UntilItFails bool
	Timeout      time.Duration // for each Go test and Ginkgo spec; 0 is none
	Grace        time.Duration // from the SIGINT to the kill
	// Fresh, if set, replaces a cluster by a new one of its name before each package, step and repeat but its first.
	Fresh func(ctx context.Context, used Target) (Target, error)

	// Stdin, if set, is called for each start of a test process. The default is the null device.
	Stdin  func() io.Reader
	Dir    RunDir
	Output io.Writer // the step's log
}

// another reports whether to begin the repetition numbered attempt, from 0.
func (o RunOptions) another(attempt int, failed bool) bool {
	if o.UntilItFails {
		return !failed && (o.Repeat == 0 || attempt < o.Repeat)
	}
	return attempt < max(1, o.Repeat)
}

func (o RunOptions) stdin() io.Reader {
	if o.Stdin == nil {
		return nil
	}
	return o.Stdin()
}

func (o RunOptions) noticef(format string, args ...any) {
	o.Dir.Emit(events.Event{Notice: fmt.Sprintf(format, args...)})
}

// Package fakesuite is a real Ginkgo suite whose specs are read from a file, so
// that tests can have a suite of any shape without compiling one.
package fakesuite

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Variable names the environment variable that holds the shape's path.
const Variable = "SHAPED_SUITE"

// Package is the test package that runs a shape, relative to the repository.
const Package = "testutil/fakesuite/testdata/suite"

// Project is a directory of packages with plain, mixed and tagged tests, relative to the repository.
const Project = "testutil/fakesuite/testdata/project"

// Description is that suite's description.
const Description = "Shaped (fixture) suite"

// Shape is a suite.
type Shape struct {
	Specs                   []Node
	BeforeSuite, AfterSuite Action
	// Stream reports each spec on the control socket, as e2e/framework does.
	Stream bool
	// Upstream takes the description and the flags of Kubernetes' e2e.test, and writes junit_01.xml as that does.
	Upstream bool
	// Eager fails before RunSpecs unless KUBETEST_CLUSTER is set.
	Eager bool
	// Skips ends the Go test before RunSpecs.
	Skips bool
	// Exit, if set, replaces the suite's exit status.
	Exit *int
	// Extra are specs that a dry run does not show.
	Extra []Node
}

// Node is a container if it has children, else a spec.
type Node struct {
	Text                            string
	Labels                          []string
	Ordered, Serial, Pending, Focus bool
	Children                        []Node
	// Line is the node's place in the source. Nodes that share one are like those made by a loop.
	Line int

	// Tag tells the spec apart in the trace.
	Tag   int
	Do    Action
	Sleep time.Duration
	Bytes int // for Flood
}

// Action is what a spec does, other than pass.
type Action string

// The actions.
const (
	Fail       Action = "fail"
	FailOnce   Action = "fail-once"   // the first time that it runs
	FailSecond Action = "fail-second" // the second time
	Skip       Action = "skip"
	Panic      Action = "panic"
	Crash      Action = "crash"     // panics in a goroutine of its own
	Exit       Action = "exit"      // ends the process with status 0
	Hang       Action = "hang"      // until interrupted
	HangOnce   Action = "hang-once" // the first time that it runs
	Deaf       Action = "deaf"      // to interrupts
	Freeze     Action = "freeze"    // stops the process, so that only a kill ends it
	Print      Action = "print"     // to stdout and to GinkgoWriter
	Flood      Action = "flood"     // prints a line of Bytes to stdout and a long one to GinkgoWriter, and fails
	Stray      Action = "stray"     // leaves a process that holds the output
	Measure    Action = "measure"
	Ask        Action = "ask"   // for the cluster's Info
	JUnit      Action = "junit" // writes junit_own.xml into ARTIFACTS
)

// Step is an entry of the trace: a spec began or ended.
type Step struct {
	Text    string
	Tag     int
	Ended   bool
	Cluster string
	PID     int
	Args    []string `json:",omitempty"` // of the process, for a spec that prints
}

// File is a shape on disk.
type File string

// Write saves a shape.
func Write(t testing.TB, shape Shape) File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shape.json")
	data, err := json.Marshal(shape)
	if err == nil {
		err = os.WriteFile(path, data, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return File(path)
}

// Env returns the entry that makes the suite take this shape.
func (f File) Env() string { return Variable + "=" + string(f) }

func (f File) tracePath() string { return string(f) + ".trace" }

// Trace returns what the specs have done so far, in order.
func (f File) Trace() (steps []Step) {
	file, err := os.Open(f.tracePath())
	if err != nil {
		return nil
	}
	defer file.Close()
	for d := json.NewDecoder(file); ; {
		var step Step
		if d.Decode(&step) != nil {
			return steps
		}
		steps = append(steps, step)
	}
}

// Begun returns the texts of the specs that have begun, in order.
func (f File) Begun() (texts []string) {
	for _, step := range f.Trace() {
		if !step.Ended {
			texts = append(texts, step.Text)
		}
	}
	return texts
}

// Package events is the record of a run. The console, the JUnit files,
// result.json and report.html are views of it, so they can be rebuilt after a crash.
//
// Other projects may use it to read those files: a line of events.jsonl is an
// [Event], result.json is a [Result], and a [Fold] turns events into a result.
// [Sink], [Classify] and [ClassOf] are for the runner alone.
package events

import (
	"slices"
	"time"
)

// Schema is the version of events.jsonl and result.json.
const Schema = 1

// Sink receives events, from any goroutine. It stamps a zero Time.
type Sink interface {
	Emit(Event)
}

// Event is one line of events.jsonl. Exactly one field besides Time is set.
type Event struct {
	Time time.Time `json:"time"`

	Run      *Run              `json:"run,omitempty"`
	Plan     *Plan             `json:"plan,omitempty"`
	Step     *Step             `json:"step,omitempty"`
	Spec     *Test             `json:"spec,omitempty"`
	Cluster  *Cluster          `json:"cluster,omitempty"`
	Problem  *Problem          `json:"problem,omitempty"`
	Notice   string            `json:"notice,omitempty"`   // a line that the user should see
	Progress *Progress         `json:"progress,omitempty"` // shown, never stored
	Metadata map[string]string `json:"metadata,omitempty"` // merged into metadata.json
	End      *End              `json:"end,omitempty"`

	Evidence   *Evidence   `json:"evidence,omitempty"`
	Waiting    *Waiting    `json:"-"` // shown, never stored
	Simulation *Simulation `json:"simulation,omitempty"`
	Images     []Image     `json:"images,omitempty"`
	Variant    *Variant    `json:"variant,omitempty"` // in a merged report
}

// Run is the first event of a command. The commands on one kept cluster follow one another in one record.
type Run struct {
	Schema  int      `json:"schema"`
	ID      string   `json:"id"`
	Version string   `json:"version"` // of kubetest
	Args    []string `json:"args"`
	// Rerun is the command that repeats the run on any machine, less its selection of specs.
	Rerun []string `json:"rerun,omitempty"`
	// Tests says that tests were asked for, so that a run without a passed spec fails.
	Tests bool `json:"tests"`
	// Variant is the run's place in a matrix, such as extract=v1.32.3, and Matrix lists all the variants.
	Variant string   `json:"variant,omitempty"`
	Matrix  []string `json:"matrix,omitempty"`
	// Merged lists the IDs of the runs that a merged report was made of.
	Merged []string `json:"merged,omitempty"`
	// Rows is set for a run whose dashboards know its steps by the names of another runner.
	Rows *Rows `json:"rows,omitempty"`
}

// Rows names the suite and the cases of junit_runner.xml.
type Rows struct {
	Suite string `json:"suite"`
	// Names has the case of each step, or "" for none. Other steps have a case only if they fail.
	Names map[string]string `json:"names"`
}

// Variant is how one variant of a matrix fared.
type Variant struct {
	Name          string `json:"name"`
	Verdict       string `json:"verdict"`
	ServerVersion string `json:"serverVersion"`
	// Untested says why a variant that failed has no test results, such as "Up failed".
	Untested string `json:"untested,omitempty"`
}

// End is the last event of a command. A run without one never passes.
type End struct{}

// Plan adds specs that must each get a result. A run may have several.
type Plan struct {
	// Suite is the suite's description; Ginkgo matches patterns against Suite + " " + Name.
	Suite string `json:"suite,omitempty"`
	// Specs have no Status.
	Specs []Test `json:"specs"`
	// Shard is on the plans of the tests that were divided. A later one replaces an earlier one.
	Shard *Shard `json:"shard,omitempty"`
}

// Shard places a plan among its siblings.
type Shard struct {
	Index int `json:"index"` // from 1
	Count int `json:"count"`
	// Total is the number of specs in all shards, and Digest identifies their division.
	Total  int    `json:"total"`
	Digest string `json:"digest"`
}

// Status is the state of a step or a spec.
type Status string

// Steps are running, passed, failed or skipped. In a Result nothing is running.
const (
	Running Status = "running"
	Passed  Status = "passed"
	Failed  Status = "failed"
	Flaky   Status = "flaky"
	Skipped Status = "skipped"
	NotRun  Status = "not-run"
)

// Step is sent when a step starts (Running) and again when it ends.
type Step struct {
	Name    string `json:"name"`
	Variant string `json:"variant,omitempty"`
	// Cluster tells apart the steps of a run with several clusters.
	Cluster string `json:"cluster,omitempty"`
	Status  Status `json:"status"`
	// Class says whose failure a failed step is.
	Class Class `json:"class,omitempty"`
	// NoneRan says that its only fault is that no test ran, which the other shards can make up for.
	NoneRan bool   `json:"noneRan,omitempty"`
	Message string `json:"message,omitempty"`
	Log     string `json:"log,omitempty"` // relative to the run directory

	// Fold fills these in.
	Started  time.Time `json:"started,omitzero"`
	Seconds  float64   `json:"seconds"`
	Evidence *Evidence `json:"evidence,omitempty"`
}

// FromJUnit begins the ID of a spec that was read from a JUnit file in the run directory.
const FromJUnit = "junit:"

// Test is one test: planned, begun (Running) or ended. A later event with the
// same Key and Attempt replaces an earlier one; another Attempt adds to it.
type Test struct {
	// ID is unique in its step and package, and the same in every shard of one selection.
	ID string `json:"id"`
	// Variant, Step, Package and Name say which test this is.
	Variant  string   `json:"variant,omitempty"` // of a matrix, such as extract=v1.32.3
	Step     string   `json:"step,omitempty"`
	Package  string   `json:"package,omitempty"` // a Go import path, or the suite of a JUnit file
	Name     string   `json:"name"`
	Labels   []string `json:"labels"`
	Owner    string   `json:"owner"`
	Location string   `json:"location,omitempty"` // file:line of the spec, or of its failure
	Suite    string   `json:"suite,omitempty"`    // that of its Plan
	// Parent is the ID of the planned test that this subtest or JUnit case is part of.
	Parent string `json:"parent,omitempty"`
	// Group says that the test's parts stand for it, so that it is not counted itself.
	Group bool `json:"group,omitempty"`
	// InJUnit says that a tester's own JUnit file in the run directory reports the test, so that ours does not.
	InJUnit bool `json:"inJUnit,omitempty"`

	Status  Status    `json:"status,omitempty"`
	Attempt int       `json:"attempt,omitempty"` // from 0: the repetition
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
	Cluster string    `json:"cluster,omitempty"`
	Worker  int       `json:"worker,omitempty"`  // from 1
	Message string    `json:"message,omitempty"` // why it failed, was skipped or did not run
	Output  string    `json:"output,omitempty"`  // the tail of a failure's output; Log has it all
	Log     string    `json:"log,omitempty"`     // relative to the run directory

	// Tries lists, the first one first, the runs of a test that was run again after it had failed.
	Tries []Try `json:"tries,omitempty"`

	Measurements []Measurement `json:"measurements,omitempty"`

	// Seed is the seed of the random order in which the test ran.
	Seed int64 `json:"seed,omitempty"`
	// Rerun holds the arguments that make the run's Rerun command repeat this test.
	Rerun []string `json:"rerun,omitempty"`
	// Files are what the test wrote, relative to the run directory.
	Files []string `json:"files,omitempty"`

	// Fold fills in the rest. It counts runs for a spec that ran more than once.
	Runs     int `json:"runs,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Undivided says that the run is a shard, and the test is not one of those that the shards divide.
	Undivided bool      `json:"undivided,omitempty"`
	Evidence  *Evidence `json:"evidence,omitempty"`
	// Simulated says that pods which the test could use were simulated while it ran.
	Simulated bool `json:"simulated,omitempty"`
	// Commands take the place of the run's, for a failed test that another command ran.
	Commands *Commands `json:"commands,omitempty"`
}

// Try is one run of a test. Its fields are those of Test.
type Try struct {
	Status   Status  `json:"status"`
	Seconds  float64 `json:"seconds"`
	Location string  `json:"location,omitempty"`
	Message  string  `json:"message,omitempty"`
	Output   string  `json:"output,omitempty"`
	Log      string  `json:"log,omitempty"`
}

// AllTries returns a copy of the test's Tries, or the only one that it had.
func (t Test) AllTries() []Try {
	if len(t.Tries) > 0 {
		return slices.Clone(t.Tries)
	}
	return []Try{{t.Status, t.Seconds, t.Location, t.Message, t.Output, t.Log}}
}

// Commands repeat a run: they are its Run.Rerun and its Kept.Rerun.
type Commands struct {
	Anywhere []string `json:"anywhere,omitempty"`
	Kept     []string `json:"kept,omitempty"`
}

// Key tells a test from all others in a run.
type Key struct {
	Variant string `json:"variant,omitempty"`
	Step    string `json:"step,omitempty"`
	Package string `json:"package,omitempty"`
	ID      string `json:"id"`
}

// Key returns the test's key.
func (t Test) Key() Key { return Key{t.Variant, t.Step, t.Package, t.ID} }

// Troubled reports whether the test failed, for good or before it passed.
func (t Test) Troubled() bool { return t.Status == Failed || t.Status == Flaky }

// InStep returns e with the tests in it assigned to the named step. It leaves e's own as they are.
func InStep(step string, e Event) Event {
	if e.Spec != nil {
		e.Spec = new(*e.Spec)
		e.Spec.Step = step
	}
	if e.Plan != nil {
		e.Plan = new(*e.Plan)
		e.Plan.Specs = slices.Clone(e.Plan.Specs)
		for i := range e.Plan.Specs {
			e.Plan.Specs[i].Step = step
		}
	}
	return e
}

// Measurement is a figure that a spec took. Those named "GROUP/ITEM" are charted together.
type Measurement struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
	Limit float64 `json:"limit,omitempty"`
}

// Cluster is sent when a cluster is ready for use, and again if it is kept.
type Cluster struct {
	Name string `json:"name"`
	// ID tells the cluster from others that had its name.
	ID            string `json:"id,omitempty"`
	Variant       string `json:"variant,omitempty"`
	Deployment    string `json:"deployment"`
	ServerVersion string `json:"serverVersion,omitempty"`
	// Simulated has one line for each part that is not the real thing.
	Simulated []string `json:"simulated,omitempty"`
	Kept      *Kept    `json:"kept,omitempty"`
}

// Kept tells how to reach and remove a cluster that stays.
type Kept struct {
	Kubeconfig string    `json:"kubeconfig"` // a path
	Remove     string    `json:"remove"`     // a command
	Expires    time.Time `json:"expires,omitzero"`
	// Rerun takes the place of the run's Rerun command while the cluster stays.
	Rerun []string `json:"rerun,omitempty"`
}

// Problem is a failure of the run that is no single step's or spec's.
type Problem struct {
	Class   Class  `json:"class"`
	Message string `json:"message"`
	Signal  int    `json:"signal,omitempty"` // with Interrupted
	Variant string `json:"variant,omitempty"`
	// Incomplete says that merged shards do not add up, so that specs may be missing from the result.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Text is the message, after the variant if there is one.
func (p Problem) Text() string {
	if p.Variant == "" {
		return p.Message
	}
	return p.Variant + ": " + p.Message
}

// Progress is what a running step is doing. With a Total it is a bar, named Text.
type Progress struct {
	Step    string `json:"step"`
	Cluster string `json:"cluster,omitempty"`
	Text    string `json:"text"`
	Done    int64  `json:"done,omitempty"` // bytes
	Total   int64  `json:"total,omitempty"`
}

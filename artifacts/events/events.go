// Package events is the record of a run. The console, the JUnit files,
// result.json and report.html are views of it, so they can be rebuilt after a crash.
//
// Other projects may use it to read those files: a line of events.jsonl is an
// [Event], result.json is a [Result], and a [Fold] turns events into a result.
// [Sink], [Classify] and [ClassOf] are for the runner alone.
package events

import "time"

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
}

// Run is the first event.
type Run struct {
	Schema  int      `json:"schema"`
	ID      string   `json:"id"`
	Version string   `json:"version"` // of kubetest
	Args    []string `json:"args"`
	// Rerun is the command that repeats the run, less its selection of specs.
	Rerun []string `json:"rerun,omitempty"`
	// Tests says that tests were asked for, so that a run without a passed spec fails.
	Tests bool `json:"tests"`
}

// End is the last event. A run without one never passes.
type End struct{}

// Plan adds specs that must each get a result. A run may have several.
type Plan struct {
	// Suite is the suite's description; Ginkgo matches patterns against Suite + " " + Name.
	Suite string `json:"suite,omitempty"`
	// Specs have no Status.
	Specs []Test `json:"specs"`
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
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
}

// FromJUnit begins the ID of a spec that was read from a JUnit file in the run directory.
const FromJUnit = "junit:"

// Test is one test: planned, begun (Running) or ended. A later event with the
// same ID and Attempt replaces an earlier one; another Attempt adds to it.
type Test struct {
	// ID is unique in the run and, for a Ginkgo spec, the same in every shard of one selection.
	ID string `json:"id"`
	// Variant, Step, Package and Name say which test this is.
	Variant  string   `json:"variant,omitempty"` // of a matrix, such as extract=v1.32.3
	Step     string   `json:"step,omitempty"`
	Package  string   `json:"package,omitempty"` // a Go import path, or the suite of a JUnit file
	Name     string   `json:"name"`
	Labels   []string `json:"labels"`
	Owner    string   `json:"owner"`
	Location string   `json:"location,omitempty"` // file:line of the spec, or of its failure

	Status  Status    `json:"status,omitempty"`
	Attempt int       `json:"attempt,omitempty"` // from 0: the repetition
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
	Cluster string    `json:"cluster,omitempty"`
	Worker  int       `json:"worker,omitempty"`  // from 1
	Message string    `json:"message,omitempty"` // why it failed, was skipped or did not run
	Output  string    `json:"output,omitempty"`  // the tail of a failure's output; Log has it all
	Log     string    `json:"log,omitempty"`     // relative to the run directory

	Measurements []Measurement `json:"measurements,omitempty"`

	// Fold counts these for a spec that ran more than once.
	Runs     int `json:"runs,omitempty"`
	Failures int `json:"failures,omitempty"`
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
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	// Simulated has one line for each part that is not the real thing.
	Simulated []string `json:"simulated,omitempty"`
	Kept      *Kept    `json:"kept,omitempty"`
}

// Kept tells how to reach and remove a cluster that stays.
type Kept struct {
	Kubeconfig string    `json:"kubeconfig"` // a path
	Remove     string    `json:"remove"`     // a command
	Expires    time.Time `json:"expires,omitzero"`
}

// Problem is a failure of the run that is no single step's or spec's.
type Problem struct {
	Class   Class  `json:"class"`
	Message string `json:"message"`
	Signal  int    `json:"signal,omitempty"` // with Interrupted
	// Incomplete says that merged shards do not add up, so that specs may be missing from the result.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Progress is what a running step is doing. With a Total it is a bar, named Text.
type Progress struct {
	Step    string `json:"step"`
	Cluster string `json:"cluster,omitempty"`
	Text    string `json:"text"`
	Done    int64  `json:"done,omitempty"` // bytes
	Total   int64  `json:"total,omitempty"`
}

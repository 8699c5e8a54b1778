package events

import (
	"slices"
	"time"
)

// VerdictPassed is the verdict of exit code 0. Every other verdict is a Class.
const VerdictPassed = "passed"

// Result is result.json: all that a run's events amount to.
type Result struct {
	Schema   int    `json:"schema"`
	Verdict  string `json:"verdict"`
	ExitCode int    `json:"exitCode"`
	Steps    []Step `json:"steps"`
	// Specs holds the planned specs only, in the order of the plan.
	Specs    []Test    `json:"specs"`
	Problems []Problem `json:"problems,omitempty"`
	Variants []Variant `json:"variants,omitempty"`

	Run      Run               `json:"run"`
	Finished bool              `json:"finished"`
	Started  time.Time         `json:"started"`
	Seconds  float64           `json:"seconds"`
	Suite    string            `json:"suite,omitempty"`
	Shard    *Shard            `json:"shard,omitempty"`
	Clusters []Cluster         `json:"clusters,omitempty"`
	Images   []Image           `json:"images,omitempty"`
	Notices  []string          `json:"notices,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`

	// Groups are the planned tests whose parts are in Specs in their place.
	Groups     []Test     `json:"groups,omitempty"`
	Simulation Simulation `json:"simulation,omitzero"`
	// Commands lists the commands on a kept cluster, if the result is that of several.
	Commands []Command `json:"commands,omitempty"`
}

// Command is one of the commands that a result is made of.
type Command struct {
	Args []string `json:"args"`
	// Exit is its exit code, under a name that a search for the run's own does not find.
	Exit    int       `json:"exit"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
}

// Ended returns the time of the last event.
func (r Result) Ended() time.Time { return after(r.Started, r.Seconds) }

// RerunCommand returns the command that repeats the run of a test, on its kept cluster if there still is one.
func (r Result) RerunCommand(test Test) []string {
	commands := r.commandsOf(test)
	kept := func(c Cluster) bool { return c.Kept != nil && (c.Variant == test.Variant || c.Variant == "") }
	if commands.Kept != nil && slices.ContainsFunc(r.Clusters, kept) {
		return commands.Kept
	}
	return commands.Anywhere
}

func (r Result) commandsOf(test Test) *Commands {
	if test.Commands != nil {
		return test.Commands
	}
	commands := &Commands{Anywhere: r.Run.Rerun}
	for _, cluster := range r.Clusters {
		if cluster.Kept != nil {
			commands.Kept = cluster.Kept.Rerun
		}
	}
	return commands
}

// detached returns r with failed tests that say themselves how they were run.
func (r Result) detached() Result {
	r.Specs = slices.Clone(r.Specs)
	for i, test := range r.Specs {
		if test.Troubled() {
			r.Specs[i].Commands = r.commandsOf(test)
		}
	}
	return r
}

// Count returns how many specs have the status.
func (r Result) Count(status Status) int {
	n := 0
	for _, spec := range r.Specs {
		if spec.Status == status {
			n++
		}
	}
	return n
}

// SimulatedPasses returns how many of the tests that passed, at once or on a retry, had simulated pods.
func (r Result) SimulatedPasses() int {
	n := 0
	for _, test := range r.Specs {
		if test.Simulated && (test.Status == Passed || test.Status == Flaky) {
			n++
		}
	}
	return n
}

// SimulatedParts returns, each once, the parts of the clusters that are not the real thing.
func (r Result) SimulatedParts() (parts []string) {
	for _, cluster := range r.Clusters {
		for _, part := range cluster.Simulated {
			if !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

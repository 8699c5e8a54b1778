package events

import "time"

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

	Run      Run               `json:"run"`
	Finished bool              `json:"finished"`
	Started  time.Time         `json:"started"`
	Seconds  float64           `json:"seconds"`
	Suite    string            `json:"suite,omitempty"`
	Shard    *Shard            `json:"shard,omitempty"`
	Clusters []Cluster         `json:"clusters,omitempty"`
	Notices  []string          `json:"notices,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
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

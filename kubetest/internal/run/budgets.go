package run

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

// Budgets bound every part of a run. Dump, Down and Upload are reserved: neither
// Timeout nor a first signal shortens them.
type Budgets struct {
	Timeout time.Duration // for all steps before teardown; 0 is none
	Up      time.Duration
	Grace   time.Duration // from SIGINT to SIGKILL
	Dump    time.Duration
	Down    time.Duration
	Upload  time.Duration

	// TimeoutSource names where Timeout comes from.
	TimeoutSource string
	// DumpAfterSignal, if set, replaces Dump when the CI system will soon kill us.
	DumpAfterSignal time.Duration
}

// DefaultGrace is the default of --grace-period, and Ginkgo's own.
const DefaultGrace = 30 * time.Second

// Complete fills in the budgets that are zero, Grace excepted. leastDown is the deployer's DownTime.
func (b Budgets) Complete(leastDown time.Duration) Budgets {
	scale := cmp.Or(b.Timeout, time.Hour)
	b.TimeoutSource = cmp.Or(b.TimeoutSource, "--timeout")
	b.Up = cmp.Or(b.Up, scale)
	b.Dump = cmp.Or(b.Dump, min(max(scale/6, 10*time.Second), time.Hour))
	b.Down = cmp.Or(b.Down, max(min(scale/2, time.Hour), 30*time.Second, leastDown))
	b.Upload = cmp.Or(b.Upload, min(max(scale/6, time.Minute), time.Hour))
	return b
}

// WithinProwJob fits the budgets into the job that JOB_SPEC describes. Prow
// kills a job one grace period after its timeout or its abort, and the signal
// that should warn us may never get past a wrapper script.
func (b Budgets) WithinProwJob(jobSpec string, graceChosen bool) (Budgets, error) {
	var job struct {
		Decoration *struct {
			Timeout prowDuration `json:"timeout"`
			Grace   prowDuration `json:"grace_period"`
		} `json:"decoration_config"`
	}
	if err := json.Unmarshal([]byte(jobSpec), &job); err != nil {
		return b, fmt.Errorf("JOB_SPEC cannot be read, so the job's timeout is unknown: %w", err)
	}
	if job.Decoration == nil {
		return b, nil
	}
	timeout := cmp.Or(time.Duration(job.Decoration.Timeout), 2*time.Hour)
	grace := cmp.Or(time.Duration(job.Decoration.Grace), 15*time.Second)
	teardown := max(grace, min(timeout/4, 15*time.Minute))
	headStart := min(timeout/20, time.Minute) // the job's clock started before ours
	if limit := timeout + grace - teardown - headStart; b.Timeout == 0 || limit < b.Timeout {
		b.Timeout, b.TimeoutSource = limit, "the Prow job's timeout, less the time for teardown,"
		b.Dump = cmp.Or(b.Dump, teardown/3)
	}
	if !graceChosen {
		b.Grace = min(b.Grace, grace/3)
	}
	b.DumpAfterSignal = grace / 4
	return b, nil
}

// prowDuration is "2h0m0s" or, in older specs, nanoseconds.
type prowDuration time.Duration

func (d *prowDuration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*time.Duration)(d))
	}
	parsed, err := time.ParseDuration(cmp.Or(text, "0"))
	*d = prowDuration(parsed)
	return err
}

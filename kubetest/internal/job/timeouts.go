package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Timeouts bound every part of a run. Dump, Down and Upload are reserved: neither
// Timeout nor a first signal shortens them.
type Timeouts struct {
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

const (
	// DefaultGrace is the default of --grace-period, and Ginkgo's own.
	DefaultGrace = 30 * time.Second
	// TeardownGrace caps the grace period of a teardown step that is over its limit.
	TeardownGrace = 5 * time.Second
	// longestRun stands for the length of a run without a Timeout.
	longestRun = 24 * time.Hour
	// usualUp is what a cluster that only is to be kept gets for coming up, on top of its TTL.
	usualUp = 30 * time.Minute
)

// Whole is the longest that a run with tests or a Down can take.
func (t Timeouts) Whole() time.Duration { return cmp.Or(t.Timeout, longestRun) + t.Dump + t.Down }

// ForUp is the limit of each step that makes the cluster.
func (t Timeouts) ForUp() runner.Limit {
	return runner.Limit{Time: t.Up, Source: "--up-timeout", Class: events.TimedOut}
}

// ForDump is the limit of a step that collects logs.
func (t Timeouts) ForDump() runner.Limit {
	limit := t.short(t.Dump, "--dump-timeout")
	if t.DumpAfterSignal > 0 {
		*limit.Grace = 0
	}
	return limit
}

// ForDown is the limit of Down, and of each cleanup.
func (t Timeouts) ForDown() runner.Limit {
	limit := t.short(t.Down, "--down-timeout")
	limit.Reserved = true
	return limit
}

// ForUpload is the limit of a step that talks to a bucket.
func (t Timeouts) ForUpload() runner.Limit { return t.short(t.Upload, "--upload-timeout") }

func (t Timeouts) short(limit time.Duration, flag string) runner.Limit {
	return runner.Limit{Time: limit, Source: flag, Class: events.Infrastructure, Grace: new(min(t.Grace, TeardownGrace))}
}

// Complete fills in the limits that are zero, Grace excepted. leastDown is the deployer's DownTime.
func (t Timeouts) Complete(leastDown time.Duration) Timeouts {
	scale := cmp.Or(t.Timeout, time.Hour)
	t.TimeoutSource = cmp.Or(t.TimeoutSource, "--timeout")
	t.Up = cmp.Or(t.Up, scale)
	t.Dump = cmp.Or(t.Dump, min(max(scale/6, 10*time.Second), time.Hour))
	t.Down = cmp.Or(t.Down, max(min(scale/2, time.Hour), 30*time.Second, leastDown))
	t.Upload = cmp.Or(t.Upload, min(max(scale/6, time.Minute), time.Hour))
	return t
}

// WithinProwJob fits the limits into the job that JOB_SPEC describes. Prow
// kills a job one grace period after its timeout or its abort, and the signal
// that should warn us may never get past a wrapper script.
func (t Timeouts) WithinProwJob(jobSpec string, graceChosen bool) (Timeouts, error) {
	var job struct {
		Decoration *struct {
			Timeout prowDuration `json:"timeout"`
			Grace   prowDuration `json:"grace_period"`
		} `json:"decoration_config"`
	}
	if err := json.Unmarshal([]byte(jobSpec), &job); err != nil {
		return t, fmt.Errorf("JOB_SPEC cannot be read, so the job's timeout is unknown: %w", err)
	}
	if job.Decoration == nil {
		return t, nil
	}
	timeout := cmp.Or(time.Duration(job.Decoration.Timeout), 2*time.Hour)
	grace := cmp.Or(time.Duration(job.Decoration.Grace), 15*time.Second)
	teardown := max(grace, min(timeout/4, 15*time.Minute))
	headStart := min(timeout/20, time.Minute) // the job's clock started before ours
	if limit := timeout + grace - teardown - headStart; t.Timeout == 0 || limit < t.Timeout {
		t.Timeout, t.TimeoutSource = limit, "the Prow job's timeout, less the time for teardown,"
		t.Dump = cmp.Or(t.Dump, teardown/3)
	}
	if !graceChosen {
		t.Grace = min(t.Grace, grace/3)
	}
	t.DumpAfterSignal = grace / 4
	return t, nil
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

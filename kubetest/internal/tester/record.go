package tester

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
)

// maxText is the most of a message or of output that an event carries; the log has it all.
const maxText = 4 << 10

// record is what is known of one spec in one invocation.
type record struct {
	event events.Test
	// final says that the result is from the suite's report, and streamed that the suite sent it.
	final, streamed bool
	// cutShort says that the spec had not finished when the suite was stopped.
	cutShort bool
	// lost says that it failed on a cluster that had died, so the failure is not its own.
	lost bool

	log    io.WriteCloser // not nil while open
	logged bool           // the suite's output went to the log
	tail   []byte         // of that output
}

func (r *record) ended() bool { return r.event.Status != "" && r.event.Status != events.Running }

// Write takes the spec's part of the suite's output.
func (r *record) Write(p []byte) (int, error) {
	if r.tail = append(r.tail, p[max(0, len(p)-maxText-1):]...); len(r.tail) > 2*maxText {
		r.tail = append(r.tail[:0], r.tail[len(r.tail)-maxText-1:]...)
	}
	return tee{r.log}.Write(p)
}

// withReport returns event with the result in a spec's report.
func withReport(event events.Test, spec ginkgo.Spec) events.Test {
	event.Started, event.Seconds, event.Worker = spec.StartTime, float64(spec.RunTime.Milliseconds())/1000, spec.ParallelProcess
	event.Status = statusOf(spec.State, spec.Flaked(), spec.Blocked())
	failure := spec.Failure
	if spec.Flaked() && len(spec.AdditionalFailures) > 0 {
		failure = spec.AdditionalFailures[0].Failure
	}
	event.Message = messageOf(event.Status, failure.Text())
	if event.Status == events.Failed || event.Status == events.Flaky {
		event.Location = cmp.Or(failure.Location.String(), event.Location)
		event.Output = cmp.Or(event.Output, ending(spec.CapturedStdOutErr+spec.CapturedGinkgoWriterOutput))
	} else {
		event.Output = ""
	}
	event.Measurements = nil
	for _, entry := range spec.ReportEntries {
		var m control.Measurement
		if entry.Name == control.MeasurementEntry && json.Unmarshal([]byte(entry.Value.AsJSON), &m) == nil {
			event.Measurements = append(event.Measurements, events.Measurement(m))
		}
	}
	return event
}

func statusOf(state ginkgo.State, flaked, blocked bool) events.Status {
	switch {
	case flaked:
		return events.Flaky
	case blocked:
		return events.NotRun
	case state == ginkgo.Passed:
		return events.Passed
	case state == ginkgo.Skipped:
		return events.Skipped
	}
	return events.Failed
}

func messageOf(status events.Status, text string) string {
	switch status {
	case events.Passed:
		return ""
	case events.Skipped:
		return beginning(cmp.Or(text, "the spec skipped itself"))
	case events.Flaky:
		return beginning(strings.TrimSpace("passed on a retry. " + text))
	}
	return beginning(text)
}

// beginning and ending cut between words where they can, since redaction would
// not recognise half of a secret. They copy, to let go of the rest.
func beginning(text string) string {
	if len(text) <= maxText {
		return text
	}
	text = text[:maxText]
	if i := strings.LastIndexAny(text, " \n"); i > 0 {
		text = text[:i]
	}
	return strings.ToValidUTF8(text, "") + " [...]"
}

func ending(text string) string {
	if len(text) <= maxText {
		return text
	}
	text = text[len(text)-maxText:]
	if i := strings.IndexAny(strings.TrimSpace(text), " \n"); i >= 0 {
		text = strings.TrimSpace(text)[i+1:]
	}
	return "[...] " + strings.ToValidUTF8(text, "")
}

var unsafeInPath = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// logName is readable, and unique by the spec's ID. It keeps the end of the name, which says the most.
func logName(spec events.Test) string {
	const readable = 60
	slug := unsafeInPath.ReplaceAllString(spec.Name, "-")
	if len(slug) > readable {
		_, slug, _ = strings.Cut(slug[len(slug)-readable:], "-")
	}
	name := strings.TrimLeft(strings.Trim(slug, "-")+"-"+spec.ID, "-")
	if spec.Attempt > 0 {
		name += fmt.Sprintf("-run%d", spec.Attempt+1)
	}
	return "specs/" + name
}

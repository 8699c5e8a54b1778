package ginkgo

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// resultOf returns the result in a spec's report.
func (s *Suite) resultOf(spec Spec) events.Test {
	result := events.Test{
		Status:  statusOf(spec.State, spec.Flaked(), spec.Blocked()),
		Started: spec.StartTime, Seconds: float64(spec.RunTime.Milliseconds()) / 1000, Worker: spec.ParallelProcess,
	}
	failure := spec.Failure
	if spec.Flaked() && len(spec.AdditionalFailures) > 0 {
		failure = spec.AdditionalFailures[0].Failure
	}
	result.Message = messageOf(result.Status, failure.Text())
	if result.Status != events.Passed && result.Status != events.Skipped && result.Status != events.NotRun {
		result.Location, result.Output = s.locate(failure.Location), driver.Ending(spec.CapturedStdOutErr+spec.CapturedGinkgoWriterOutput)
	}
	result.Tries = s.triesOf(spec, result)
	if result.Tries != nil { // the first failure may have caused the others
		result.Message, result.Location = messageOf(result.Status, result.Tries[0].Message), result.Tries[0].Location
	}
	for _, entry := range spec.ReportEntries {
		var m control.Measurement
		if entry.Name == control.MeasurementEntry && json.Unmarshal([]byte(entry.Value.AsJSON), &m) == nil {
			result.Measurements = append(result.Measurements, events.Measurement(m))
		}
	}
	return result
}

// triesOf returns the attempts of a spec that Ginkgo itself retried. It gives the time of none.
func (s *Suite) triesOf(spec Spec, result events.Test) (tries []events.Try) {
	if spec.NumAttempts < 2 || spec.MaxFlakeAttempts < 2 {
		return nil
	}
	failed := func(failure Failure) events.Try {
		return events.Try{Status: events.Failed, Location: s.locate(failure.Location), Message: driver.Beginning(failure.Text())}
	}
	for _, earlier := range spec.AdditionalFailures {
		if title, message, _ := strings.Cut(earlier.Failure.Message, "\n"); strings.HasPrefix(title, "Failure recorded during attempt") {
			earlier.Failure.Message = message
			tries = append(tries, failed(earlier.Failure))
		}
	}
	last := events.Try{Status: events.Passed}
	if result.Status == events.Failed {
		last = failed(spec.Failure)
	}
	if len(tries) == 0 || !result.Troubled() {
		return nil
	}
	last.Output = result.Output
	return append(tries, last)
}

// statusOf takes an interrupted spec to be running still: it did not finish, and our caller knows why.
func statusOf(state State, flaked, blocked bool) events.Status {
	switch {
	case flaked:
		return events.Flaky
	case blocked:
		return events.NotRun
	case state == Passed:
		return events.Passed
	case state == Skipped:
		return events.Skipped
	case state == Interrupted:
		return events.Running
	}
	return events.Failed
}

func messageOf(status events.Status, text string) string {
	switch status {
	case events.Passed:
		return ""
	case events.Skipped:
		return driver.Beginning(cmp.Or(text, "the spec skipped itself"))
	case events.Flaky:
		return driver.Beginning(strings.TrimSpace("passed on a retry. " + text))
	}
	return driver.Beginning(text)
}

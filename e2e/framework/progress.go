package framework

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/kubetest/kubetest/deployers/control"
)

// These keep a streamed report far below the runner's limit on a request. Ginkgo's
// own report, at the end of the suite, is complete.
const (
	streamedText    = 128 << 10
	streamedEntries = 1 << 20
	streamTime      = 10 * time.Second
)

func streamProgress(runner *control.Client) {
	send := func(report types.SpecReport, ended bool) {
		data, err := json.Marshal(abridge(report))
		if err == nil {
			// Not the spec's context: an interrupted spec is the one that most needs reporting.
			ctx, cancel := context.WithTimeout(context.Background(), streamTime)
			defer cancel()
			err = runner.Progress(ctx, control.Progress{Ended: ended, Report: data})
		}
		if err != nil {
			ginkgo.GinkgoWriter.Printf("kubetest was not told of this spec's progress: %v\n", err)
		}
	}
	// Ginkgo also calls these in a dry run and for the specs that it leaves out. Those have their state from the start.
	ginkgo.ReportBeforeEach(func(report types.SpecReport) {
		if report.State == types.SpecStateInvalid {
			send(report, false)
		}
	})
	ginkgo.ReportAfterEach(func(report types.SpecReport) {
		if report.NumAttempts > 0 {
			send(report, true)
		}
	})
}

// abridge bounds every part of a report that grows with what a spec does.
func abridge(report types.SpecReport) types.SpecReport {
	report.CapturedGinkgoWriterOutput = shorten(report.CapturedGinkgoWriterOutput)
	report.CapturedStdOutErr = shorten(report.CapturedStdOutErr)
	report.SpecEvents, report.ProgressReports = nil, nil
	report.Failure = abridgeFailure(report.Failure)
	report.AdditionalFailures = slices.Clone(report.AdditionalFailures[:min(len(report.AdditionalFailures), 3)])
	for i := range report.AdditionalFailures {
		report.AdditionalFailures[i].Failure = abridgeFailure(report.AdditionalFailures[i].Failure)
	}
	room := streamedEntries
	report.ReportEntries = slices.DeleteFunc(slices.Clone(report.ReportEntries), func(entry types.ReportEntry) bool {
		data, err := json.Marshal(entry)
		if err != nil || len(data) > room {
			return true
		}
		room -= len(data)
		return false
	})
	return report
}

func abridgeFailure(failure types.Failure) types.Failure {
	failure.Message, failure.ForwardedPanic = shorten(failure.Message), shorten(failure.ForwardedPanic)
	failure.ProgressReport, failure.AdditionalFailure = types.ProgressReport{}, nil
	return failure
}

// shorten keeps both ends of a long text. It cuts between words, since the
// runner could not recognise, and redact, a part of a secret.
func shorten(text string) string {
	if len(text) <= streamedText {
		return text
	}
	head, tail := text[:streamedText/2], text[len(text)-streamedText/2:]
	head = head[:max(0, strings.LastIndexAny(head, " \n"))]
	if at := strings.IndexAny(tail, " \n"); at >= 0 {
		return head + "\n[...]\n" + tail[at+1:]
	}
	return head + "\n[...]\n"
}

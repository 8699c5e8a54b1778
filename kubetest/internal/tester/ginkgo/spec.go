package ginkgo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// Spec is the part of Ginkgo's SpecReport that we use. It is our own type
// because Ginkgo's cannot tell a field that an older suite omits from false.
type Spec struct {
	ContainerHierarchyTexts     []string
	ContainerHierarchyLocations []Location
	ContainerHierarchyLabels    [][]string
	LeafNodeType                string
	LeafNodeText                string
	LeafNodeLocation            Location
	LeafNodeLabels              []string
	// Reports of Ginkgo 2.32 and older have neither.
	IsSerial, IsInOrderedContainer *bool

	State                         State
	StartTime                     time.Time
	RunTime                       time.Duration
	ParallelProcess               int
	NumAttempts, MaxFlakeAttempts int
	Failure                       Failure
	AdditionalFailures            []struct{ Failure Failure }
	CapturedGinkgoWriterOutput    string
	CapturedStdOutErr             string
	ReportEntries                 []Entry
}

// State is how a spec ended. Those not named here are kinds of failure.
type State string

// The states that we tell apart.
const (
	Passed      State = "passed"
	Skipped     State = "skipped"
	Pending     State = "pending"
	Failed      State = "failed"
	Interrupted State = "interrupted"
)

// Location is a line of source.
type Location struct {
	FileName   string
	LineNumber int
}

func (l Location) String() string {
	if l.FileName == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", l.FileName, l.LineNumber)
}

// Failure is why a spec failed or skipped itself.
type Failure struct {
	Message, ForwardedPanic string
	Location                Location
	// ProgressReport says where a spec was when it was interrupted.
	ProgressReport struct{ Goroutines []Goroutine }
}

// Goroutine is one of a progress report.
type Goroutine struct {
	State           string
	IsSpecGoroutine bool
	Stack           []struct {
		Function, Filename string
		Line               int
	}
}

// Text returns the message, with the value of a panic.
func (f Failure) Text() string {
	return strings.TrimSpace(driver.Reason(f.Message) + "\n" + f.ForwardedPanic)
}

// Entry is what a spec passed to AddReportEntry.
type Entry struct {
	Name  string
	Value struct{ AsJSON string }
}

// ParseSpec decodes one SpecReport.
func ParseSpec(data []byte) (Spec, error) {
	var spec Spec
	err := json.NewDecoder(clipStrings(bytes.NewReader(data))).Decode(&spec)
	return spec, err
}

// IsTest tells a spec from a suite node such as BeforeSuite.
func (s Spec) IsTest() bool { return s.LeafNodeType == "It" }

// Name returns the text that focus patterns see after the suite's description.
func (s Spec) Name() string {
	texts := append(slices.Clone(s.ContainerHierarchyTexts), s.LeafNodeText)
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), " ")
}

// Labels returns the spec's own and inherited labels, outermost first.
func (s Spec) Labels() []string {
	labels := []string{}
	for _, label := range append(slices.Concat(s.ContainerHierarchyLabels...), s.LeafNodeLabels...) {
		if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels
}

// Title returns the name and the labels, as Ginkgo's output and JUnit show them.
func (s Spec) Title() string {
	if labels := s.Labels(); len(labels) > 0 {
		return s.Name() + " [" + strings.Join(labels, ", ") + "]"
	}
	return s.Name()
}

// Key identifies a spec as far as Ginkgo allows: a loop can make several with one key.
type Key struct{ Title, Location string }

// Key returns the spec's key.
func (s Spec) Key() Key { return Key{s.Title(), s.LeafNodeLocation.String()} }

// PassedOver reports that Ginkgo never came to the spec: it is pending, a
// filter excluded it, or the suite was stopped first.
func (s Spec) PassedOver() bool {
	return s.State == Pending || s.State == Skipped && s.NumAttempts == 0 && s.Failure.Message == ""
}

// Blocked reports that the spec was skipped because its Ordered container had failed.
func (s Spec) Blocked() bool { return s.State == Skipped && isBlocked(s.Failure.Message) }

func isBlocked(message string) bool {
	return strings.HasPrefix(message, "Spec skipped because") && strings.HasSuffix(message, " failed")
}

// Flaked reports that the spec passed only when it was retried.
func (s Spec) Flaked() bool { return s.State == Passed && s.NumAttempts > 1 && s.MaxFlakeAttempts > 1 }

// Broke reports any kind of failure.
func (s Spec) Broke() bool { return s.State != Passed && s.State != Skipped && s.State != Pending }

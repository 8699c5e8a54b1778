package page

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

const (
	// shownFailures are spelled out at the top; the list of tests has them all.
	shownFailures = 25
	// The failures share textBudget, as in the JUnit file.
	textBudget, mostText, leastText = 2 << 20, 32 << 10, 300
)

// view is what report.html shows.
type view struct {
	events.Result
	Headline, Command string
	Tone              events.Status
	Simulated         bool
	Counts            []count
	// MoreFailures are shown when their row in the list is opened.
	Failures, MoreFailures, FailedSteps []failure
	Charts                              []chart
	Coverage                            *coverage
	Matrix                              *Grid
	MoreRows                            int
	Data                                data
}

type count struct {
	Status events.Status
	N      int
}

// data is what the script gets.
type data struct {
	Seconds float64 `json:"seconds"`
	Steps   []item  `json:"steps"`
	Tests   []item  `json:"tests"`
}

// item is a step or a test, with its text made fit to show.
type item struct {
	Anchor    string        `json:"anchor,omitempty"` // a test's address in the page
	Name      string        `json:"name"`
	Status    events.Status `json:"status"`
	Variant   string        `json:"variant,omitempty"`
	Step      string        `json:"step,omitempty"`
	Package   string        `json:"package,omitempty"`
	Place     string        `json:"place,omitempty"` // its step and package, where the run has several
	Labels    []string      `json:"labels,omitempty"`
	Owner     string        `json:"owner,omitempty"`
	Location  string        `json:"location,omitempty"`
	Lane      string        `json:"lane,omitempty"`  // where it ran
	Start     *float64      `json:"start,omitempty"` // seconds into the run
	Seconds   float64       `json:"seconds"`
	Message   string        `json:"message,omitempty"` // unless a failure has it
	Log       string        `json:"log,omitempty"`     // a URL
	Rate      string        `json:"rate,omitempty"`
	Simulated bool          `json:"simulated,omitempty"`
}

func newView(r events.Result, links linker) view {
	v := view{Result: r, Headline: headline(r), Tone: events.Failed, Command: shellescape.QuoteCommand(r.Run.Args), Charts: charts(r.Specs)}
	v.Simulated = len(r.SimulatedParts()) > 0 || !r.Simulation.Empty()
	if r.Verdict == events.VerdictPassed {
		v.Tone = events.Passed
	} else if !r.Finished {
		v.Tone = events.NotRun
	}
	for _, status := range []events.Status{events.Failed, events.NotRun, events.Flaky, events.Passed, events.Skipped} {
		if n := r.Count(status); n > 0 {
			v.Counts = append(v.Counts, count{status, n})
		}
	}
	v.Data = data{Seconds: r.Seconds, Steps: []item{}, Tests: make([]item, 0, len(r.Specs))}
	for i, anchor := range Anchors(r.Specs) {
		v.Data.Tests = append(v.Data.Tests, testItem(r, r.Specs[i], anchor, links))
	}
	addPlaces(v.Data.Tests)
	v.addSteps(links)
	v.addFailures(v.addMatrix(), links)
	return v
}

// Anchors returns the address of each test in its run's page, without the #. Where tests share an ID,
// as in a matrix, the plain address is that of the first that failed, and the others are numbered.
func Anchors(tests []events.Test) []string {
	plain := map[string]int{}
	for i, test := range tests {
		if first, taken := plain[test.ID]; !taken || test.Troubled() && !tests[first].Troubled() {
			plain[test.ID] = i
		}
	}
	anchors, seen := make([]string, len(tests)), map[string]int{}
	for i, test := range tests {
		seen[test.ID]++
		anchors[i] = "test-" + test.ID
		if plain[test.ID] != i {
			anchors[i] += fmt.Sprint("~", seen[test.ID])
		}
	}
	return anchors
}

// Fragment returns the end of a URL that leads to an anchor. A bare colon would read as the end of a scheme.
func Fragment(anchor string) string {
	return "#" + strings.ReplaceAll(url.PathEscape(anchor), ":", "%3A")
}

func (v *view) addSteps(links linker) {
	commands := map[[2]string]int{} // a test command is both a step and a test
	for i, test := range v.Specs {
		commands[[2]string{test.Name, test.Variant}] = i
	}
	for _, step := range v.Steps {
		it := item{
			Name: plaintext.Line(strings.TrimSpace(step.Name + " " + step.Cluster)), Variant: plaintext.Line(step.Variant),
			Status: step.Status, Start: offset(v.Result, step.Started), Seconds: step.Seconds,
			Message: plaintext.Clean(step.Message), Log: links.to(step.Log),
		}
		v.Data.Steps = append(v.Data.Steps, it)
		if i, ok := commands[[2]string{step.Name, step.Variant}]; ok && v.Specs[i].Status == step.Status {
			v.Data.Tests[i].Log = cmp.Or(v.Data.Tests[i].Log, it.Log)
			if v.Specs[i].Message == step.Message {
				continue
			}
		}
		if step.Status == events.Failed {
			f := failure{item: it, Tries: []try{{Try: events.Try{Message: step.Message}}}}
			f.addEvidence(step.Evidence, nil, links)
			v.FailedSteps = append(v.FailedSteps, f)
		}
	}
}

func (v *view) addFailures(findings map[int]string, links linker) {
	limit := min(mostText, max(leastText, textBudget/max(1, v.Count(events.Failed)+v.Count(events.Flaky))))
	var all []failure
	for _, status := range []events.Status{events.Failed, events.Flaky} {
		for i, test := range v.Specs {
			if test.Status == status {
				f := newFailure(v.Result, test, v.Data.Tests[i], limit, links)
				f.Finding = findings[i]
				all = append(all, f)
			}
		}
	}
	shown := min(len(all), shownFailures)
	v.Failures, v.MoreFailures = all[:shown], all[shown:]
}

func addPlaces(tests []item) {
	severalSteps := slices.ContainsFunc(tests, func(it item) bool { return it.Step != tests[0].Step })
	severalPackages := slices.ContainsFunc(tests, func(it item) bool { return it.Package != tests[0].Package })
	for i, it := range tests {
		var place []string
		if severalSteps && it.Step != "" && it.Step != it.Name {
			place = append(place, it.Step)
		}
		if severalPackages && it.Package != "" {
			place = append(place, it.Package)
		}
		tests[i].Place = strings.Join(place, " · ")
	}
}

func headline(r events.Result) string {
	if !r.Finished {
		return "Not finished"
	}
	return cmp.Or(map[events.Class]string{
		events.VerdictPassed:  "Passed",
		events.TestFailure:    "Failed",
		events.Infrastructure: "Infrastructure failed",
		events.Usage:          "Wrong usage",
		events.TimedOut:       "Timed out",
		events.Interrupted:    "Interrupted",
		events.Leaked:         "Something was left behind",
	}[events.Class(r.Verdict)], r.Verdict)
}

func testItem(r events.Result, test events.Test, anchor string, links linker) item {
	lane := strings.Fields(fmt.Sprintf("%s %s worker %d", test.Variant, test.Cluster, max(1, test.Worker)))
	it := item{
		Anchor: anchor, Name: plaintext.Line(test.Name), Status: test.Status, Labels: test.Labels, Owner: plaintext.Line(test.Owner),
		Location: plaintext.Line(test.Location), Start: offset(r, test.Started), Seconds: test.Seconds, Log: links.to(test.Log),
		Variant: plaintext.Line(test.Variant), Step: plaintext.Line(test.Step), Package: plaintext.Line(test.Package),
		Lane: plaintext.Line(strings.Join(lane, " ")), Simulated: test.Simulated,
	}
	if test.Runs > 1 {
		it.Rate = plaintext.FailureRate(test.Failures, test.Runs)
	}
	if !test.Troubled() {
		it.Message = plaintext.Clean(plaintext.Ends(test.Message, leastText))
	}
	return it
}

func offset(r events.Result, t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return new(float64(max(0, t.Sub(r.Started).Milliseconds())) / 1000)
}

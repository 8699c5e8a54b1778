package page

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/rerun"
)

const (
	// shownFailures are spelled out at the top; the list of specs has them all.
	shownFailures = 25
	// The failures share textBudget, as in the JUnit file.
	textBudget, mostText, leastText = 2 << 20, 32 << 10, 300
)

// view is what the layout shows.
type view struct {
	events.Result
	Headline, Tone string
	Command        string
	Simulated      bool
	Counts         []count
	Failures       []item
	MoreFailures   int
	Charts         []chart
	Matrix         *matrix
	Data           data
}

type count struct {
	Status events.Status
	N      int
}

// data is what the script gets.
type data struct {
	Seconds float64 `json:"seconds"`
	Steps   []item  `json:"steps"`
	Specs   []item  `json:"specs"`
}

// item is a step or a spec, with its text made fit to show.
type item struct {
	Name     string        `json:"name"`
	Status   events.Status `json:"status"`
	Variant  string        `json:"variant,omitempty"`
	Step     string        `json:"step,omitempty"`
	Package  string        `json:"package,omitempty"`
	Place    string        `json:"place,omitempty"` // its step and package, where the run has several
	Labels   []string      `json:"labels,omitempty"`
	Owner    string        `json:"owner,omitempty"`
	Location string        `json:"location,omitempty"`
	Lane     string        `json:"lane,omitempty"`  // where it ran
	Start    *float64      `json:"start,omitempty"` // seconds into the run
	Seconds  float64       `json:"seconds"`
	Message  string        `json:"message,omitempty"`
	Output   string        `json:"output,omitempty"`
	Log      string        `json:"log,omitempty"` // a URL
	Rerun    string        `json:"rerun,omitempty"`
	Rate     string        `json:"rate,omitempty"`
	Finding  string        `json:"finding,omitempty"` // how it fared in the other variants
	Seed     string        `json:"seed,omitempty"`
	evidence
}

func newView(r events.Result) view {
	v := view{Result: r, Headline: headline(r), Tone: "failed", Command: shellescape.QuoteCommand(r.Run.Args), Charts: charts(r.Specs)}
	v.Simulated = len(r.SimulatedParts()) > 0 || !r.Simulation.Empty()
	if r.Verdict == events.VerdictPassed {
		v.Tone = "passed"
	} else if !r.Finished {
		v.Tone = "not-run"
	}
	for _, status := range []events.Status{events.Failed, events.NotRun, events.Flaky, events.Passed, events.Skipped} {
		if n := r.Count(status); n > 0 {
			v.Counts = append(v.Counts, count{status, n})
		}
	}
	v.Data = data{Seconds: r.Seconds, Steps: []item{}, Specs: make([]item, 0, len(r.Specs))}
	limit := min(mostText, max(leastText, textBudget/max(1, r.Count(events.Failed)+r.Count(events.Flaky))))
	for _, spec := range r.Specs {
		v.Data.Specs = append(v.Data.Specs, specItem(r, spec, limit))
	}
	addPlaces(v.Data.Specs)
	v.Matrix = newMatrix(r, v.Data.Specs)
	for _, step := range r.Steps {
		v.Data.Steps = append(v.Data.Steps, item{
			Name: plaintext.Line(strings.TrimSpace(step.Name + " " + step.Cluster)), Status: step.Status,
			Start: offset(r, step.Started), Seconds: step.Seconds, Message: plaintext.Clean(step.Message), Log: link(step.Log),
			Variant: plaintext.Line(step.Variant), evidence: newEvidence(step.Evidence, nil),
		})
	}
	steps := slices.Clone(v.Data.Steps)
	for i, spec := range v.Data.Specs {
		// A test command is both a step and a spec. Its failure is shown once, with the step's log.
		if at := slices.IndexFunc(steps, func(step item) bool {
			return step.Name == spec.Name && step.Variant == spec.Variant && step.Status == spec.Status
		}); at >= 0 {
			v.Data.Specs[i].Log = cmp.Or(spec.Log, steps[at].Log)
			if steps[at].Message == spec.Message {
				steps = slices.Delete(steps, at, at+1)
			}
		}
	}
	v.addFailures(v.Data.Specs, events.Failed, shownFailures)
	v.addFailures(v.Data.Specs, events.Flaky, shownFailures)
	v.addFailures(steps, events.Failed, shownFailures+len(r.Steps))
	return v
}

func addPlaces(specs []item) {
	severalSteps := slices.ContainsFunc(specs, func(it item) bool { return it.Step != specs[0].Step })
	severalPackages := slices.ContainsFunc(specs, func(it item) bool { return it.Package != specs[0].Package })
	for i, it := range specs {
		var place []string
		if severalSteps && it.Step != "" && it.Step != it.Name {
			place = append(place, it.Step)
		}
		if severalPackages && it.Package != "" {
			place = append(place, it.Package)
		}
		specs[i].Place = strings.Join(place, " · ")
	}
}

func (v *view) addFailures(items []item, status events.Status, limit int) {
	for _, it := range items {
		if it.Status == status && len(v.Failures) < limit {
			v.Failures = append(v.Failures, it)
		} else if it.Status == status {
			v.MoreFailures++
		}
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

func specItem(r events.Result, spec events.Test, limit int) item {
	it := item{
		Name: plaintext.Line(spec.Name), Status: spec.Status, Labels: spec.Labels, Owner: plaintext.Line(spec.Owner),
		Location: plaintext.Line(spec.Location), Start: offset(r, spec.Started), Seconds: spec.Seconds, Log: link(spec.Log),
		Variant: plaintext.Line(spec.Variant), Step: plaintext.Line(spec.Step), Package: plaintext.Line(spec.Package),
		Lane: plaintext.Line(strings.Join(strings.Fields(fmt.Sprintf("%s %s worker %d", spec.Variant, spec.Cluster, max(1, spec.Worker))), " ")),
	}
	if spec.Runs > 1 {
		it.Rate = plaintext.FailureRate(spec.Failures, spec.Runs)
	}
	if spec.Status == events.Failed || spec.Status == events.Flaky {
		it.Output = plaintext.Clean(plaintext.Tail(spec.Output, limit))
		it.Rerun, it.evidence = rerun.Line(r, spec), newEvidence(spec.Evidence, spec.Files)
		if spec.Seed != 0 {
			it.Seed = strconv.FormatInt(spec.Seed, 10)
		}
	} else {
		limit = leastText
	}
	it.Message = plaintext.Clean(plaintext.Ends(spec.Message, limit))
	return it
}

func offset(r events.Result, t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return new(float64(max(0, t.Sub(r.Started).Milliseconds())) / 1000)
}

// link returns the URL of a file in the run directory. It never has a scheme or a host.
func link(relative string) string {
	if !filepath.IsLocal(relative) {
		return ""
	}
	return (&url.URL{Path: "./" + relative}).EscapedPath()
}

package history

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/page"
	"github.com/kubetest/kubetest/internal/plaintext"
)

const (
	// printedResults is how many of a test's last results are printed. The page has all, in at most maxBars bars.
	printedResults, maxBars = 30, 60
	timeFormat              = "2006-01-02 15:04 UTC"
)

// Print writes a line for each test, under its owner.
func (h History) Print(w io.Writer) error {
	marks := map[events.Status]string{events.Passed: ".", events.Failed: "F", events.Flaky: "~"}
	out, place := bufio.NewWriter(w), h.placer()
	width := 0
	for _, test := range h.Tests {
		width = max(width, min(len(test.Results), printedResults))
	}
	for owner, tests := range h.byOwner() {
		fmt.Fprintln(out, plaintext.Inert(plaintext.Line(owner)))
		for _, test := range tests {
			results := ""
			for _, result := range test.Results[max(0, len(test.Results)-width):] {
				results += cmp.Or(marks[result.Status], "-")
			}
			rate := 100 * float64(test.Failures) / float64(max(1, test.Runs))
			line := fmt.Sprintf("%*s %4.0f%% %7s  %s", width, results, rate, plaintext.Duration(test.Seconds), test.Name)
			if place := place(test); place != "" {
				line += " (" + place + ")"
			}
			fmt.Fprintf(out, "  %-9s %s\n", test.Trend, plaintext.Inert(strings.ReplaceAll(plaintext.Clean(line), "\n", " ")))
			if test.Trend == Broken {
				fmt.Fprintf(out, "  %-9s %s\n", "", plaintext.Inert(plaintext.Line(test.breakage()+", in "+test.Since.Dir)))
			}
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "A line has a test's last results (. passed, F failed, ~ both, - did not run), failure rate and median time.\n")
	fmt.Fprintf(out, "%s in %s\n", h.summary(), h.period())
	return out.Flush()
}

// byOwner yields first the owners who have a broken test, and then those with a flaky one.
func (h History) byOwner() iter.Seq2[string, []Test] {
	var groups [][]Test
	for from, to := 0, 1; from < len(h.Tests); to++ {
		if to == len(h.Tests) || h.Tests[to].Owner != h.Tests[from].Owner {
			groups, from = append(groups, h.Tests[from:to]), to
		}
	}
	order := trends()
	slices.SortStableFunc(groups, func(a, b []Test) int { return slices.Index(order, a[0].Trend) - slices.Index(order, b[0].Trend) })
	return func(yield func(string, []Test) bool) {
		for _, tests := range groups {
			if !yield(cmp.Or(tests[0].Owner, "no owner"), tests) {
				return
			}
		}
	}
}

// placer returns a function that gives a test's variant, and its step and package where the tests have several.
func (h History) placer() func(Test) string {
	steps := slices.ContainsFunc(h.Tests, func(t Test) bool { return t.Step != h.Tests[0].Step })
	packages := slices.ContainsFunc(h.Tests, func(t Test) bool { return t.Package != h.Tests[0].Package })
	return func(t Test) string {
		parts := []string{t.Variant}
		if steps && t.Step != t.Name {
			parts = append(parts, t.Step)
		}
		if packages {
			parts = append(parts, t.Package)
		}
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
	}
}

func (t Test) breakage() string {
	if t.LastPass == nil {
		return "it has failed since its first run, " + t.Since.String()
	}
	return "it last passed at " + t.LastPass.String() + ", and has failed since " + t.Since.String()
}

func (r Run) String() string {
	if r.Commit == "" {
		return r.Started.UTC().Format(timeFormat)
	}
	return fmt.Sprintf("commit %.12s (%s)", r.Commit, r.Started.UTC().Format(timeFormat))
}

func (h History) summary() string {
	counts := map[Trend]int{}
	for _, test := range h.Tests {
		counts[test.Trend]++
	}
	var parts []string
	for _, trend := range trends() {
		if counts[trend] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[trend], strings.ReplaceAll(string(trend), "-", " ")))
		}
	}
	return strings.Join(parts, ", ")
}

func (h History) period() string {
	first, last := h.Runs[0].Started.UTC().Format(timeFormat), h.Runs[len(h.Runs)-1].Started.UTC().Format(timeFormat)
	if len(h.Runs) == 1 {
		return "1 run, at " + first
	}
	return fmt.Sprintf("%d runs, from %s to %s", len(h.Runs), first, last)
}

// Page returns history.html for the directory dir. Its failures link to the reports of their runs.
func (h History) Page(dir string) ([]byte, error) {
	shown := page.History{Headline: h.summary(), Period: h.period(), Tone: events.Passed, RunsPerBar: (len(h.Runs) + maxBars - 1) / maxBars}
	names, reports := make([]string, len(h.Runs)), make([]string, len(h.Runs))
	for i, run := range h.Runs {
		names[i], reports[i] = run.String(), reportURL(dir, run.Dir)
	}
	place := h.placer()
	for owner, tests := range h.byOwner() {
		grid := page.Grid{Bars: true}
		for _, test := range tests {
			facts := plaintext.FailureRate(test.Failures, test.Runs) + ", median " + plaintext.Duration(test.Seconds)
			row := page.Row{Name: test.Name, Cells: test.bars(shown.RunsPerBar, names, reports)}
			switch test.Trend {
			case Broken:
				row.Finding, shown.Tone = "broken: "+test.breakage(), events.Failed
			case Flaky, Fixed:
				row.Finding = string(test.Trend)
			case NeverRan:
				facts = "never ran"
			}
			if test.Flaky && shown.Tone == events.Passed {
				shown.Tone = events.Flaky
			}
			row.Place = strings.TrimPrefix(place(test)+" · "+facts, " · ")
			grid.Rows = append(grid.Rows, row)
		}
		shown.Owners = append(shown.Owners, page.OwnedGrid{Owner: owner, Grid: grid})
	}
	return shown.Render()
}

// bars gives each stretch of runs a bar for the worst of its results, as high as that took long.
func (t Test) bars(runsPerBar int, names, reports []string) []page.Cell {
	const lowest = 20 // percent
	severity := []events.Status{"", events.Skipped, events.NotRun, events.Passed, events.Flaky, events.Failed}
	worst := make([]Result, (len(names)+runsPerBar-1)/runsPerBar)
	for _, result := range t.Results {
		if bar := &worst[result.Run/runsPerBar]; slices.Index(severity, result.Status) > slices.Index(severity, bar.Status) {
			*bar = result
		}
	}
	longest := slices.MaxFunc(worst, func(a, b Result) int { return cmp.Compare(a.Seconds, b.Seconds) }).Seconds
	cells := make([]page.Cell, len(worst))
	for i, result := range worst {
		label := fmt.Sprintf("%s in %s, %s", result.Status, plaintext.Duration(result.Seconds), names[result.Run])
		cells[i] = page.Cell{Status: result.Status, Label: label, Height: lowest + int((100-lowest)*result.Seconds/max(longest, 0.001))}
		if result.anchor != "" {
			cells[i].URL = reports[result.Run] + page.Fragment(result.anchor)
		}
	}
	return cells
}

// reportURL leads from a page in one directory to the report in another.
func reportURL(from, dir string) string {
	if object, ok := strings.CutPrefix(dir, "gs://"); ok {
		return (&url.URL{Scheme: "https", Host: "storage.cloud.google.com", Path: "/" + object + "/report.html"}).String()
	}
	from, _ = filepath.Abs(from) // without a working directory, the link leads nowhere
	dir, _ = filepath.Abs(dir)
	relative, _ := filepath.Rel(from, dir)
	return (&url.URL{Path: "./" + filepath.Join(relative, "report.html")}).EscapedPath()
}

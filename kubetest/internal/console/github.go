package console

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/rerun"
)

// GitHub shows ten annotations of each level for a step, and refuses a summary above 1 MiB.
const maxAnnotations, summaryBudget = 10, 512 << 10

// failure is anything that went wrong in a run, as GitHub is told of it.
type failure struct {
	title, owner, message, location, pkg, rerun string
	flaky                                       bool
}

// allFailures puts what befell the run before the specs, which may be thousands.
func allFailures(r events.Result) (all []failure) {
	for _, step := range failedSteps(r) {
		all = append(all, failure{title: stepTitle(step), message: step.Message})
	}
	for _, problem := range r.Problems {
		all = append(all, failure{title: "kubetest: " + string(problem.Class), message: problem.Text()})
	}
	var p places
	p.add(r.Specs)
	for _, spec := range troubled(r) {
		f := failure{title: p.name(spec), pkg: spec.Package, owner: spec.Owner, message: spec.Message, location: spec.Location,
			flaky: spec.Status == events.Flaky}
		if spec.Runs > 1 {
			f.message = plaintext.FailureRate(spec.Failures, spec.Runs) + "\n" + f.message
		}
		f.rerun = rerun.Line(r, spec)
		all = append(all, f)
	}
	return all
}

// GitHubAnnotations writes the workflow commands that mark the failures of a
// run. A failure is tied to its source line if that is in the repository in workspace ($GITHUB_WORKSPACE).
func GitHubAnnotations(w io.Writer, r events.Result, workspace string) error {
	data := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	var b strings.Builder
	repository := findRepository(workspace)
	count := map[string]int{}
	for _, f := range allFailures(r) {
		level := "error"
		if f.flaky {
			level = "warning"
		}
		if count[level]++; count[level] > maxAnnotations {
			continue
		}
		b.WriteString("::" + level + " ")
		if file, line, ok := repository.sourceLine(f.location, f.pkg); ok {
			fmt.Fprintf(&b, "file=%s,line=%d,", property.Replace(plaintext.Line(file)), line)
		}
		message := cmp.Or(f.message, "failed")
		if f.owner != "" {
			message += "\nowner: " + f.owner
		}
		fmt.Fprintf(&b, "title=%s::%s\n", property.Replace(plaintext.Ends(plaintext.Line(f.title), 250)),
			data.Replace(plaintext.Ends(plaintext.Clean(message), 4000)))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// GitHubSummary writes a job summary, to be appended to $GITHUB_STEP_SUMMARY.
// Users' text stands only in blocks of HTML without a blank line, where Markdown is not read.
func GitHubSummary(w io.Writer, r events.Result) error {
	escape := func(text string, limit int) string {
		return strings.ReplaceAll(html.EscapeString(plaintext.Ends(plaintext.Clean(text), limit)), "\n", "&#10;")
	}
	var b strings.Builder
	fmt.Fprintf(&b, "## kubetest: %s\n\nEnded %s\n\n", verdictWords(r), outcome(r))
	if len(r.Variants) > 1 {
		b.WriteString("<table><tr><th>Variant</th><th>Verdict</th><th>Tests</th></tr>\n")
		for _, v := range r.Variants {
			fmt.Fprintf(&b, "<tr><td>%s</td><td>%s</td><td>%s</td></tr>\n", escape(v.Name, 200), escape(v.Verdict, 20),
				escape(variantOutcome(r, v), 200))
		}
		b.WriteString("</table>\n\n")
	}
	failures := allFailures(r)
	for i, f := range failures {
		if b.Len() > summaryBudget {
			fmt.Fprintf(&b, "And %d more failures, which report.html lists.\n\n", len(failures)-i)
			break
		}
		b.WriteString("<details><summary><b>" + escape(f.title, maxLine) + "</b>")
		if f.flaky {
			b.WriteString(" (flaky)")
		}
		if f.owner != "" {
			b.WriteString(", owner <code>" + escape(f.owner, maxLine) + "</code>")
		}
		b.WriteString("</summary>")
		for _, text := range []string{f.message, f.location, f.rerun} {
			if text != "" {
				b.WriteString("<pre>" + escape(text, 4*maxLine) + "</pre>")
			}
		}
		b.WriteString("</details>\n\n")
	}
	b.WriteString("<table><tr><th>Step</th><th>Status</th><th>Time</th></tr>\n")
	for _, step := range r.Steps[:min(len(r.Steps), 200)] {
		fmt.Fprintf(&b, "<tr><td>%s</td><td>%s</td><td>%s</td></tr>\n", escape(stepTitle(step), 200), escape(string(step.Status), 20),
			plaintext.Duration(step.Seconds))
	}
	b.WriteString("</table>\n\n")
	if parts := r.SimulatedParts(); len(parts) > 0 {
		b.WriteString("<p>Simulated: " + escape(strings.Join(parts, "; "), 4*maxLine) + "</p>\n\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

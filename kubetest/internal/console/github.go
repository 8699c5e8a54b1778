package console

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/rerun"
)

// GitHub shows ten annotations of each level for a step, and refuses a summary above 1 MiB.
const maxAnnotations, summaryBudget = 10, 512 << 10

// failure is anything that went wrong in a run, as GitHub is told of it.
type failure struct {
	title, owner, message, location, rerun string
	flaky                                  bool
}

// allFailures puts what befell the run before the specs, which may be thousands.
func allFailures(r events.Result) (all []failure) {
	for _, step := range failedSteps(r) {
		all = append(all, failure{title: title(step.Name, step.Cluster), message: step.Message})
	}
	for _, problem := range r.Problems {
		all = append(all, failure{title: "kubetest: " + string(problem.Class), message: problem.Message})
	}
	for _, spec := range troubled(r) {
		f := failure{title: spec.Name, owner: spec.Owner, message: spec.Message, location: spec.Location, flaky: spec.Status == events.Flaky}
		if spec.Runs > 1 {
			f.message = plaintext.FailureRate(spec.Failures, spec.Runs) + "\n" + f.message
		}
		f.rerun = rerun.Line(r, spec)
		all = append(all, f)
	}
	return all
}

// GitHubAnnotations writes the workflow commands that mark the failures of a
// run. A failure is tied to its source line if that lies in workspace ($GITHUB_WORKSPACE).
func GitHubAnnotations(w io.Writer, r events.Result, workspace string) error {
	data := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	var b strings.Builder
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
		if file, line, ok := sourceLine(f.location, workspace); ok {
			fmt.Fprintf(&b, "file=%s,line=%d,", property.Replace(plaintext.Line(file)), line)
		}
		message := cmp.Or(f.message, "failed")
		if f.owner != "" {
			message += "\nowner: " + f.owner
		}
		fmt.Fprintf(&b, "title=%s::%s\n", property.Replace(plaintext.Ends(plaintext.Line(f.title), 250)), data.Replace(plaintext.Ends(plaintext.Clean(message), 4000)))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func sourceLine(location, workspace string) (file string, line int, ok bool) {
	colon := strings.LastIndexByte(location, ':')
	line, err := strconv.Atoi(location[colon+1:])
	if colon < 0 || err != nil {
		return "", 0, false
	}
	if file = location[:colon]; filepath.IsAbs(file) {
		file, err = filepath.Rel(workspace, file)
	}
	return file, line, err == nil && filepath.IsLocal(file)
}

// GitHubSummary writes a job summary, to be appended to $GITHUB_STEP_SUMMARY.
// Users' text stands only in blocks of HTML without a blank line, where Markdown is not read.
func GitHubSummary(w io.Writer, r events.Result) error {
	escape := func(text string, limit int) string {
		return strings.ReplaceAll(html.EscapeString(plaintext.Ends(plaintext.Clean(text), limit)), "\n", "&#10;")
	}
	var b strings.Builder
	fmt.Fprintf(&b, "## kubetest: %s\n\nEnded %s\n\n", verdictWords(r), outcome(r))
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
		fmt.Fprintf(&b, "<tr><td>%s</td><td>%s</td><td>%s</td></tr>\n", escape(title(step.Name, step.Cluster), 200), escape(string(step.Status), 20), plaintext.Duration(step.Seconds))
	}
	b.WriteString("</table>\n\n")
	if parts := simulated(r); len(parts) > 0 {
		b.WriteString("<p>Simulated: " + escape(strings.Join(parts, "; "), 4*maxLine) + "</p>\n\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

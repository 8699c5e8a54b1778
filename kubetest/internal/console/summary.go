package console

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/rerun"
)

// The summary explains the first failures, names the next, and counts the rest.
const explainedFailures, namedFailures = 10, 50

// Summary ends the live view and prints what the run came to: the failures,
// what was simulated or kept, the verdict, and where in dir the reports are.
func (c *Console) Summary(result events.Result, dir string) {
	c.end()
	s := summary{style: c.style, result: result, dir: dir}
	s.places.add(result.Specs)
	s.failures()
	s.skips()
	s.clusters()
	s.variants()
	s.verdict()
	c.screen.print(s.text.String(), 2*queueLimit)
}

type summary struct {
	style
	result events.Result
	places places
	dir    string
	text   strings.Builder
}

func (s *summary) add(text string) { s.text.WriteString(text) }

func (s *summary) heading(text string) { s.add("\n" + s.paint(bold, text) + "\n") }

func (s *summary) field(name, value string) {
	if value != "" {
		s.add("  " + s.paint(faint, fmt.Sprintf("%-7s", name+":")) + " " + plaintext.Line(value) + "\n")
	}
}

func (s *summary) file(name, relative string) {
	if relative != "" {
		s.field(name, filepath.Join(s.dir, relative))
	}
}

func (s *summary) failures() {
	r, failed := s.result, s.mark(events.Failed)
	specs, steps := troubled(r), failedSteps(r)
	if len(specs)+len(steps)+len(r.Problems) == 0 {
		return
	}
	s.heading("Failures")
	for i, spec := range specs[:min(len(specs), namedFailures)] {
		s.add(s.entry(s.mark(spec.Status), s.specTitle(s.places, spec)))
		if i < explainedFailures {
			s.add(s.quote(spec.Message, 16))
			if spec.Location == "" && !strings.Contains(spec.Message, "\n") { // nothing but the output explains it
				s.add(s.quote(lastLines(spec.Output), 16))
			}
			s.field("at", spec.Location)
			s.laterTries(spec)
			s.evidence(spec.Evidence, spec.Files)
			s.file("log", spec.Log)
			if spec.Seed != 0 {
				s.field("seed", strconv.FormatInt(spec.Seed, 10))
			}
			s.field("rerun", rerun.Line(r, spec))
			if i+1 < len(specs)+len(steps)+len(r.Problems) {
				s.add("\n")
			}
		}
	}
	if more := len(specs) - namedFailures; more > 0 {
		s.add(fmt.Sprintf("and %d more tests, which the report lists\n", more))
	}
	for _, step := range steps {
		s.add(s.entry(failed, stepTitle(step)+s.aside(plaintext.Duration(step.Seconds))) + s.quote(step.Message, 30))
		s.evidence(step.Evidence, nil)
		s.file("log", step.Log)
	}
	for _, problem := range r.Problems[:min(len(r.Problems), namedFailures)] {
		s.add(s.paragraph(failed, problem.Text()))
	}
	if more := len(r.Problems) - namedFailures; more > 0 {
		s.add(fmt.Sprintf("and %d more problems, which the report lists\n", more))
	}
}

// laterTries says in a line each how a test failed again, if that differs from the first time.
func (s *summary) laterTries(test events.Test) {
	for i, try := range test.Tries {
		if i > 0 && try.Status == events.Failed && try.Message != test.Tries[i-1].Message {
			s.field("then", fmt.Sprintf("attempt %d failed: %s", i+1, plaintext.Ends(plaintext.FirstLine(try.Message), maxLine)))
		}
	}
}

// complaint matches a line that a logger marks as an error, or that begins a panic, and no line of a stack.
var complaint = regexp.MustCompile(`(?m)^(?:[EF]\d{4} |panic: |(?:\S.*?)??(?:\b(?:ERROR|FATAL)\b|\blevel"?[=:] ?"?(?:error|fatal))).*`)

// evidence shows the start of what the report has in full.
func (s *summary) evidence(found *events.Evidence, files []string) {
	const shown = 3
	found = cmp.Or(found, &events.Evidence{})
	for _, pod := range found.Pods[:min(len(found.Pods), shown)] {
		s.field("pod", plaintext.Ends(strings.TrimPrefix(pod.String(), "Pod "), maxLine))
	}
	for _, warning := range found.Warnings[max(0, len(found.Warnings)-shown):] {
		s.field("event", plaintext.Ends(warning.String(), maxLine))
	}
	left := shown
	for _, log := range found.Logs {
		if errors := complaint.FindAllString(log.Text, -1); len(errors) > 0 && left > 0 {
			s.field("error", "the last in the log of "+log.Pod+": "+plaintext.Ends(errors[len(errors)-1], maxLine))
			left--
		}
	}
	files = slices.Concat(files, found.Files)
	for _, file := range files[:min(len(files), shown)] {
		s.file("file", file)
	}
}

func lastLines(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// skips gives the commonest reasons, since a skipped spec proves nothing.
func (s *summary) skips() {
	const shown = 5
	var reasons []string
	count := map[string]int{}
	for _, spec := range s.result.Specs {
		if reason := plaintext.FirstLine(spec.Message); spec.Status == events.Skipped && reason != "" {
			if count[reason]++; count[reason] == 1 {
				reasons = append(reasons, reason)
			}
		}
	}
	if len(reasons) == 0 {
		return
	}
	slices.SortStableFunc(reasons, func(a, b string) int { return count[b] - count[a] })
	s.heading("Skipped")
	for _, reason := range reasons[:min(len(reasons), shown)] {
		s.add(fmt.Sprintf("  %d x %s\n", count[reason], plaintext.Ends(plaintext.Line(reason), maxLine)))
	}
	if more := len(reasons) - shown; more > 0 {
		s.add(fmt.Sprintf("  and %d more reasons\n", more))
	}
}

func (s *summary) clusters() {
	const shown = 5
	list := func(heading string, lines []string, containers []events.Container, more int) {
		for _, container := range containers[:min(len(containers), shown)] {
			lines = append(lines, container.String())
		}
		if more += max(0, len(containers)-shown); more > 0 {
			lines = append(lines, fmt.Sprintf("and %d more containers; the report names up to %d", more, events.MaxListed))
		}
		if len(lines) > 0 {
			s.heading(heading)
		}
		for _, line := range lines {
			s.add("  - " + plaintext.Ends(plaintext.Line(line), maxLine) + "\n")
		}
	}
	simulation := s.result.Simulation
	list("Containers that never started", nil, simulation.Waiting, simulation.MoreWaiting)
	list("Simulated", s.result.SimulatedParts(), simulation.Simulated, simulation.MoreSimulated)
	for _, cluster := range s.result.Clusters {
		if kept := cluster.Kept; kept != nil {
			s.heading("Cluster " + plaintext.Line(cluster.Name) + " is still up")
			if kept.Kubeconfig != "" {
				s.field("use", "export KUBECONFIG="+shellescape.Quote(kept.Kubeconfig))
			}
			s.field("remove", kept.Remove)
			if !kept.Expires.IsZero() {
				s.field("until", kept.Expires.Local().Format("2006-01-02 15:04 MST")+", when it expires")
			}
		}
	}
}

func (s *summary) verdict() {
	c := red
	if s.result.Verdict == events.VerdictPassed {
		c = green
	}
	s.add("\n" + s.paint(bold+";"+c, verdictWords(s.result)) + " " + outcome(s.result) + "\n")
	if s.dir != "" {
		s.add("Reports: " + plaintext.Line(filepath.Join(s.dir, "report.html")) + "\n")
	}
}

func verdictWords(r events.Result) string {
	switch events.Class(r.Verdict) {
	case events.Infrastructure:
		return "INFRASTRUCTURE FAILED"
	case events.Usage:
		return "WRONG USAGE"
	}
	return strings.ToUpper(strings.ReplaceAll(r.Verdict, "-", " "))
}

// outcome is what follows the verdict: "in 12.0s: 1 failed, 4 passed (exit 1)".
func outcome(r events.Result) string {
	text := "in " + plaintext.Duration(r.Seconds)
	if len(r.Specs) > 0 {
		text += ": " + counts(r.Count)
	}
	switch n := r.SimulatedPasses(); {
	case n == 1:
		text += "; 1 pass relied on simulated pods"
	case n > 1:
		text += fmt.Sprintf("; %d passes relied on simulated pods", n)
	}
	if r.ExitCode != 0 {
		text += fmt.Sprintf(" (exit %d)", r.ExitCode)
	}
	return text
}

// troubled returns the failed specs, then the flaky ones.
func troubled(r events.Result) (specs []events.Test) {
	for _, status := range []events.Status{events.Failed, events.Flaky} {
		for _, spec := range r.Specs {
			if spec.Status == status {
				if i := slices.IndexFunc(r.Steps, func(step events.Step) bool { return repeats(step, spec) }); i >= 0 && spec.Log == "" {
					spec.Log = r.Steps[i].Log
				}
				specs = append(specs, spec)
			}
		}
	}
	return specs
}

// failedSteps returns those that have something of their own to say.
func failedSteps(r events.Result) []events.Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(step events.Step) bool {
		return step.Status != events.Failed || slices.ContainsFunc(r.Specs, func(spec events.Test) bool { return repeats(step, spec) })
	})
}

// repeats reports whether a step failed only as the spec did: a test command is both a step and a spec.
func repeats(step events.Step, spec events.Test) bool {
	return step.Class == events.TestFailure && spec.Status == events.Failed && step.Name == spec.Name && step.Variant == spec.Variant &&
		strings.Contains(step.Message, plaintext.FirstLine(spec.Message))
}

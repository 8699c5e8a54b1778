package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// style words and colours lines. Its zero value is plain ASCII.
type style struct{ color, symbols bool }

type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// maxLine is the most bytes that a line of somebody else's text gets.
const maxLine = 1000

func (s style) paint(c colour, text string) string {
	if !s.color || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (s style) pick(c colour, symbol, word string) string {
	if s.symbols {
		return s.paint(c, symbol)
	}
	return s.paint(c, fmt.Sprintf("%-5s", word))
}

func (s style) mark(status events.Status) string {
	switch status {
	case events.Passed:
		return s.pick(green, "✓", "ok")
	case events.Failed:
		return s.pick(red, "✗", "FAIL")
	case events.Flaky:
		return s.pick(yellow, "~", "FLAKY")
	case events.Running:
		return s.pick(cyan, "›", "run")
	default:
		return s.pick(faint, "-", "skip")
	}
}

func (s style) note() string { return s.pick(yellow, "•", "note") }

func (s style) entry(mark, text string) string { return mark + " " + text + "\n" }

func (s style) aside(text string) string {
	if text == "" {
		return ""
	}
	return "  " + s.paint(faint, plaintext.Ends(text, maxLine))
}

// paragraph is an entry whose text may have further lines.
func (s style) paragraph(mark, text string) string {
	first, rest, _ := strings.Cut(strings.TrimSpace(plaintext.Clean(text)), "\n")
	return s.entry(mark, plaintext.Ends(first, 4*maxLine)) + s.quote(rest, 40)
}

// margin begins each line of somebody else's text, so that none can pass for
// one of ours, or for a command to the CI system.
func (s style) margin() string {
	if s.symbols {
		return s.paint(faint, "  │ ")
	}
	return "  | "
}

// quote shows text behind the margin; of more than limit lines, the first and the last.
func (s style) quote(text string, limit int) string {
	text = strings.Trim(plaintext.Clean(text), "\n")
	if strings.TrimSpace(text) == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	if left := len(lines) - limit; left > 1 {
		lines = slices.Replace(lines, limit/2, limit/2+left, s.paint(faint, fmt.Sprintf("[%d more lines]", left)))
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(s.margin() + plaintext.Ends(line, maxLine) + "\n")
	}
	return b.String()
}

// places are the steps and the packages that a run's tests are in.
type places struct{ steps, packages map[string]bool }

func (p *places) add(tests []events.Test) {
	if p.steps == nil {
		p.steps, p.packages = map[string]bool{}, map[string]bool{}
	}
	for _, test := range tests {
		p.steps[test.Step], p.packages[test.Package] = true, true
	}
}

// name is a test's name, with as much of its place as tells it from the other tests.
func (p places) name(test events.Test) string {
	var place []string
	if len(p.steps) > 1 && test.Step != "" && test.Step != test.Name {
		place = append(place, test.Step)
	}
	if len(p.packages) > 1 && test.Package != "" {
		place = append(place, test.Package)
	}
	name := plaintext.Ends(plaintext.Line(test.Name), maxLine)
	if len(place) > 0 {
		name += " (" + plaintext.Line(strings.Join(place, ", ")) + ")"
	}
	return inVariant(name, test.Variant)
}

func inVariant(name, variant string) string {
	if variant == "" {
		return name
	}
	return name + " [" + plaintext.Line(variant) + "]"
}

func stepTitle(step events.Step) string {
	return inVariant(title(step.Name, step.Cluster), step.Variant)
}

func (s style) specTitle(p places, spec events.Test) string {
	facts := []string{plaintext.Duration(spec.Seconds)}
	if spec.Owner != "" && spec.Status != events.Passed {
		facts = append(facts, "owner "+spec.Owner)
	}
	if spec.Runs > 1 {
		facts = append(facts, plaintext.FailureRate(spec.Failures, spec.Runs))
	}
	return p.name(spec) + s.aside(plaintext.Line(strings.Join(facts, ", ")))
}

// counts lists how many specs have each status, the worst first.
func counts(count func(events.Status) int) string {
	var parts []string
	for _, status := range []events.Status{events.Failed, events.NotRun, events.Flaky, events.Passed, events.Skipped} {
		if n := count(status); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, strings.ReplaceAll(string(status), "-", " ")))
		}
	}
	return strings.Join(parts, ", ")
}

package junit

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// Every failure is kept, so they share a budget of text: a few get mostText
// each for their message and their output, thousands get leastText.
const (
	textBudget = 2 << 20
	mostText   = 32 << 10
	leastText  = 200
)

func textLimit(failures int) int {
	return min(mostText, max(leastText, textBudget/max(1, failures)))
}

// Runner returns junit_runner.xml: a case for each step, and a failing one for
// each class of problem. Dashboards know its rows by these names.
func Runner(r events.Result) []byte {
	suite, classname := "kubetest", "e2e.go"
	if rows := r.Run.Rows; rows != nil {
		suite, classname, r.Steps = rows.Suite, rows.Suite, renamed(r.Steps, rows.Names)
	}
	var cases []testCase
	names := caseNames{}
	limit, failing := textLimit(len(r.Steps)), false
	for _, step := range r.Steps {
		c := testCase{Name: step.Name, Classname: classname, Time: seconds(step.Seconds)}
		if step.Cluster != "" {
			c.Name += " " + step.Cluster
		}
		c.Name = names.unique(classname, attribute(inVariant(c.Name, step.Variant), maxName))
		c.addProperty("log", step.Log)
		switch step.Status {
		case events.Passed:
		case events.Skipped:
			c.Skipped = newOutcome("", cmp.Or(step.Message, "the step was skipped"), limit)
		default:
			message := cmp.Or(step.Message, "the step failed") + findings(step.Evidence)
			c.Failure, failing = newOutcome(string(step.Class), message, limit), true
		}
		cases = append(cases, c)
	}
	problems := r.Problems
	if !failing && len(problems) == 0 && r.Verdict != events.VerdictPassed {
		message := fmt.Sprintf("%d of %d specs failed", r.Count(events.Failed), len(r.Specs))
		problems = []events.Problem{{Class: events.Class(r.Verdict), Message: message}}
	}
	var classes []events.Class
	messages := map[events.Class][]string{}
	for _, problem := range problems {
		if messages[problem.Class] == nil {
			classes = append(classes, problem.Class)
		}
		messages[problem.Class] = append(messages[problem.Class], problem.Text())
	}
	for _, class := range classes {
		failure := newOutcome(string(class), strings.Join(messages[class], "\n"), mostText)
		cases = append(cases, testCase{Name: problemName(class), Classname: classname, Time: seconds(0), Failure: failure})
	}
	return render(suite, r, r.Seconds, cases)
}

func renamed(steps []events.Step, names map[string]string) (rows []events.Step) {
	for _, step := range steps {
		name, named := names[step.Name]
		if name != "" || !named && step.Status != events.Passed && step.Status != events.Skipped {
			step.Name = cmp.Or(name, step.Name)
			rows = append(rows, step)
		}
	}
	return rows
}

func problemName(class events.Class) string {
	return cmp.Or(map[events.Class]string{
		events.TimedOut:    "Timeout",
		events.Interrupted: "Interrupted",
		events.Leaked:      "Leak",
		events.Usage:       "Usage",
		events.TestFailure: "Test Results",
	}[class], "Infrastructure")
}

// Specs returns junit_specs.xml: a case for each planned spec, but for those that a tester's own
// JUnit file holds, which dashboards would count twice. Spyglass knows a flaky test only as a
// failed and a passed case of one name, which other readers take for a failure.
func Specs(r events.Result, spyglass bool) []byte {
	suite := attribute(cmp.Or(r.Suite, "specs"), maxSummary)
	limit := textLimit(r.Count(events.Failed) + r.Count(events.Flaky))
	cases := make([]testCase, 0, len(r.Specs)+1)
	names, took := caseNames{}, 0.0
	for _, spec := range r.Specs {
		if spec.InJUnit || strings.HasPrefix(spec.ID, events.FromJUnit) {
			continue
		}
		c := specCase(spec, limit)
		c.Classname = attribute(cmp.Or(spec.Suite, spec.Package, r.Suite, spec.Step, "specs"), maxSummary)
		if names[[2]string{c.Classname, c.Name}] > 0 && spec.Step != "" {
			c.Name += " [" + attribute(spec.Step, maxSummary) + "]"
		}
		c.Name = names.unique(c.Classname, c.Name)
		if spyglass && c.Flake != nil {
			cases = append(cases, testCase{Name: c.Name, Classname: c.Classname, Time: seconds(0), Failure: c.Flake, Output: c.Output})
		}
		cases, took = append(cases, c), took+spec.Seconds
	}
	if gap := shortfall(r); gap != "" {
		failure := newOutcome("incomplete", gap, mostText)
		cases = append(cases, testCase{Name: "[kubetest] the run is complete", Classname: suite, Time: seconds(0), Failure: failure})
	}
	return render(suite, r, took, cases)
}

// caseNames numbers the cases of one class and name, since Spyglass takes a pass and a failure of one name for a flake.
type caseNames map[[2]string]int

func (seen caseNames) unique(class, name string) string {
	key := [2]string{class, name}
	if seen[key]++; seen[key] > 1 {
		return fmt.Sprintf("%s (%d)", name, seen[key])
	}
	return name
}

func inVariant(name, variant string) string {
	if variant == "" {
		return name
	}
	return name + " [" + variant + "]"
}

// findings words the Warning events and the unready pods, to follow a failure's message.
func findings(evidence *events.Evidence) string {
	if evidence == nil {
		return ""
	}
	var b strings.Builder
	for _, pod := range evidence.Pods {
		b.WriteString("\n" + pod.String())
	}
	for _, warning := range evidence.Warnings {
		b.WriteString("\n" + warning.String())
	}
	return b.String()
}

// simulated lists what was not the real thing, as properties of a suite.
func simulated(r events.Result) *properties {
	var all testCase
	for _, line := range r.SimulatedParts() {
		all.addProperty("simulated", line)
	}
	for _, line := range r.Simulation.SimulatedLines() {
		all.addProperty("simulated-container", line)
	}
	for _, line := range r.Simulation.WaitingLines() {
		all.addProperty("waiting-container", line)
	}
	return all.Properties
}

// shortfall says why a file without a failed spec must still not read as a pass.
func shortfall(r events.Result) string {
	switch missing := r.Count(events.NotRun); {
	case r.Count(events.Failed) > 0:
		return ""
	case missing > 0:
		return fmt.Sprintf("%d of %d planned specs have no result", missing, len(r.Specs))
	case !r.Finished:
		return "the run did not finish"
	}
	return ""
}

func specCase(spec events.Test, limit int) testCase {
	c := testCase{Name: attribute(inVariant(spec.Name, spec.Variant), maxName), Status: string(spec.Status), Time: seconds(spec.Seconds)}
	c.addProperty("owner", spec.Owner)
	for _, label := range spec.Labels {
		c.addProperty("label", label)
	}
	c.addProperty("step", spec.Step)
	c.addProperty("package", spec.Package)
	c.addProperty("variant", spec.Variant)
	c.addProperty("cluster", spec.Cluster)
	c.addProperty("log", spec.Log)
	if spec.Runs > 0 {
		c.addProperty("runs", strconv.Itoa(spec.Runs))
		c.addProperty("failures", strconv.Itoa(spec.Failures))
	}
	for _, m := range spec.Measurements { // TestGrid graphs numeric properties
		c.addProperty(strings.TrimSuffix(m.Name+" ("+m.Unit+")", " ()"), strconv.FormatFloat(m.Value, 'f', -1, 64))
	}
	switch spec.Status {
	case events.Passed:
	case events.Skipped:
		c.Skipped = &outcome{Message: attribute(cmp.Or(spec.Message, "skipped by the suite"), maxSummary)}
	case events.NotRun:
		c.Skipped = &outcome{Message: attribute("not run: "+cmp.Or(spec.Message, "the run ended first"), maxSummary)}
	case events.Flaky:
		c.Flake, c.Output = explain(spec, "the spec failed, then passed on a retry", limit)
	default:
		c.Failure, c.Output = explain(spec, "the spec failed", limit)
	}
	return c
}

func explain(spec events.Test, fallback string, limit int) (why, output *outcome) {
	message := cmp.Or(spec.Message, fallback)
	if spec.Location != "" {
		message += "\nat " + spec.Location
	}
	if spec.Seed != 0 {
		message += fmt.Sprintf("\nseed %d", spec.Seed)
	}
	for i, try := range spec.Tries {
		if try.Status == events.Failed && !strings.HasSuffix(spec.Message, try.Message) {
			message += fmt.Sprintf("\nattempt %d: %s", i+1, try.Message)
		}
	}
	message += findings(spec.Evidence)
	if spec.Output != "" {
		output = &outcome{Text: escaper.Replace(plaintext.Tail(plaintext.Clean(plaintext.Tail(spec.Output, 2*limit)), limit))}
	}
	return newOutcome(string(spec.Status), message, limit), output
}

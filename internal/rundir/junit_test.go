package rundir_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubetest/kubetest/artifacts/events"
)

type junitText struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type junitFile struct {
	XMLName  xml.Name `xml:"testsuites"`
	Tests    int      `xml:"tests,attr"`
	Failures int      `xml:"failures,attr"`
	Skipped  int      `xml:"skipped,attr"`
	Suite    struct {
		Name  string `xml:"name,attr"`
		Cases []struct {
			Name       string     `xml:"name,attr"`
			Classname  string     `xml:"classname,attr"`
			Failure    *junitText `xml:"failure"`
			Flake      *junitText `xml:"flakyFailure"`
			Skipped    *junitText `xml:"skipped"`
			Output     string     `xml:"system-out"`
			Properties []struct {
				Name  string `xml:"name,attr"`
				Value string `xml:"value,attr"`
			} `xml:"properties>property"`
		} `xml:"testcase"`
	} `xml:"testsuite"`
}

// parseJUnit checks the totals, and returns each case in a line.
func parseJUnit(t testing.TB, dir, name string) (file junitFile, cases []string) {
	t.Helper()
	must(t, xml.Unmarshal([]byte(read(t, dir, name)), &file))
	count := map[string]int{}
	for _, c := range file.Suite.Cases {
		line := c.Classname + "|" + c.Name
		for kind, text := range map[string]*junitText{"failure": c.Failure, "flake": c.Flake, "skipped": c.Skipped} {
			if text != nil {
				count[kind]++
				line += "|" + kind + ": " + text.Message
			}
		}
		for _, p := range c.Properties {
			line += "|" + p.Name + "=" + p.Value
		}
		cases = append(cases, line)
	}
	if file.Tests != len(cases) || file.Failures != count["failure"] || file.Skipped != count["skipped"] {
		t.Errorf("%s claims %d tests, %d failures and %d skipped, but has %d and %v", name, file.Tests, file.Failures, file.Skipped,
			len(cases), count)
	}
	return file, cases
}

func TestJUnitTellsEveryOutcomeApart(t *testing.T) {
	r := start(t, t.TempDir(), "a").step("Up", events.Passed)
	r.Emit(events.Event{Step: &events.Step{Name: "Up", Cluster: "two", Status: events.Skipped, Message: "not needed"}})
	r.step("Test", events.Running).specs(nil,
		events.Test{ID: "1", Name: "twin", Status: events.Passed, Owner: "sig-apps", Labels: []string{"Slow", "Serial"},
			Measurements: []events.Measurement{{Name: "lag", Value: 1.5, Unit: "s"}}},
		events.Test{ID: "2", Name: "twin", Status: events.Failed, Message: "\x1b[31mred\x1b[0m\x00]]>\nmore"},
		events.Test{ID: "3", Name: "skips", Status: events.Skipped, Message: "no disks"},
		events.Test{ID: "junit:1", Name: "in the command's own file", Status: events.Passed},
		spec("flakes", events.Flaky), spec("hangs", events.Running), spec("waits", ""))
	r.Emit(events.Event{Problem: &events.Problem{Class: events.TimedOut, Message: "stuck in Test"}})
	dir := r.finish()

	file, cases := parseJUnit(t, dir, "junit_runner.xml")
	if diff := cmp.Diff([]string{
		"e2e.go|Up", "e2e.go|Up two|skipped: not needed", "e2e.go|Test|failure: the step did not finish",
		"e2e.go|Timeout|failure: stuck in Test",
	}, cases); diff != "" || file.Suite.Name != "kubetest" {
		t.Errorf("suite %q: %s", file.Suite.Name, diff)
	}
	_, cases = parseJUnit(t, dir, "junit_specs.xml")
	if diff := cmp.Diff([]string{
		"suite|twin|owner=sig-apps|label=Slow|label=Serial|lag (s)=1.5", `suite|twin (2)|failure: red\x00]]>`,
		"suite|skips|skipped: no disks",
		"suite|flakes|flake: the spec failed, then passed on a retry",
		"suite|hangs|failure: the spec was still running when the suite ended",
		"suite|waits|skipped: not run: the run ended first",
	}, cases); diff != "" {
		t.Error(diff)
	}
}

func TestRunnerJUnitFailsWheneverTheRunDoes(t *testing.T) {
	for _, status := range []events.Status{events.Failed, events.Skipped, ""} {
		dir := start(t, t.TempDir(), "a").step("Test", events.Passed).specs(nil, spec("a", status)).finish()
		if file, cases := parseJUnit(t, dir, "junit_runner.xml"); file.Failures != 1 {
			t.Errorf("with a spec that is %q: %q", status, cases)
		}
	}
}

func TestOneHugeOutputKeepsItsTailAndASmallReport(t *testing.T) {
	huge := spec("huge", events.Failed)
	huge.Output = strings.Repeat("<&€", 10<<20) + "the last words"
	huge.Message = "the first words" + huge.Output
	dir := start(t, t.TempDir(), "a").specs(nil, huge).finish()
	for name, content := range files(t, dir) {
		if len(content) > 1<<20 {
			t.Errorf("%s has %d bytes", name, len(content))
		}
	}
	file, _ := parseJUnit(t, dir, "junit_specs.xml")
	c := file.Suite.Cases[0]
	contains(t, c.Failure.Text, "the first words", "the last words")
	if !strings.HasSuffix(c.Output, "€the last words") || strings.Contains(c.Output+c.Failure.Text, "\ufffd") {
		t.Errorf("the output lost its end, or was cut inside a character: %.40q", c.Output)
	}
}

// manySpecs returns n specs on 25 workers, of which every nth fails.
func manySpecs(n, nth int) []events.Test {
	specs, now := make([]events.Test, n), time.Now()
	output := strings.Repeat("a line of output\n", 200)
	for i := range specs {
		sig := fmt.Sprintf("sig-%d", i%12)
		specs[i] = events.Test{
			ID: fmt.Sprint(i), Name: fmt.Sprintf("[%s] %s number-%04d", sig, strings.Repeat("does something ", 9), i),
			Labels: []string{sig, "Conformance"}, Owner: sig,
			Status: events.Passed, Worker: 1 + i%25, Started: now.Add(time.Duration(i/25) * time.Second), Seconds: 0.9,
			Location: "test/e2e/area/file.go:12",
		}
		if i%nth == 0 {
			specs[i].Status, specs[i].Message, specs[i].Output = events.Failed, fmt.Sprintf("failure-%04d", i), output
		}
	}
	return specs
}

func TestSevenThousandFailuresAreAllKeptInACappedReport(t *testing.T) {
	dir := start(t, t.TempDir(), "a").specs(nil, manySpecs(7000, 1)...).finish()
	file, cases := parseJUnit(t, dir, "junit_specs.xml")
	if size := len(read(t, dir, "junit_specs.xml")); file.Failures != 7000 || size > 8<<20 {
		t.Errorf("%d failures in %d bytes", file.Failures, size)
	}
	contains(t, cases[6999], "number-6999|failure: failure-6999")
}

func BenchmarkWriteReports(b *testing.B) {
	for _, n := range []int{0, 7000} {
		b.Run(fmt.Sprint(n, " specs"), func(b *testing.B) {
			r := start(b, b.TempDir(), "a").step("Up", events.Passed).specs(nil, manySpecs(n, 100)...)
			for b.Loop() {
				must(b, r.WriteReports())
			}
		})
	}
}

// hostileRun writes the reports of a run in which every text is arbitrary bytes, and returns how many specs it has.
func hostileRun(t *testing.T, random *rapid.T) (dir string, specs int) {
	piece := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{
			"\x00", "\x1b[31m", "\x1b]0;title\a", "]]>", "<![CDATA[", "</failure>", "&#0;", `"'`, "\xe2\x82", "\xed\xa0\x80", "\ufffe",
			"\uffff", "\r", strings.Repeat("€", 6000),
		}))
	text := func() string { return strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(random, "text"), "") }
	status := rapid.SampledFrom([]events.Status{events.Passed, events.Failed, events.Flaky, events.Skipped, events.NotRun, events.Running})
	r := start(t, t.TempDir(), "a")
	r.Emit(events.Event{Plan: &events.Plan{Suite: text()}})
	r.Emit(events.Event{Step: &events.Step{Name: text(), Cluster: text(), Status: events.Failed, Class: events.Infrastructure,
		Message: text()}})
	r.Emit(events.Event{Problem: &events.Problem{Class: events.Leaked, Message: text()}})
	list := make([]events.Test, rapid.IntRange(1, 4).Draw(random, "specs"))
	for i := range list {
		list[i] = events.Test{
			ID: fmt.Sprint(i), Name: text(), Labels: []string{text()}, Owner: text(), Location: text(),
			Status: status.Draw(random, "status"), Message: text(), Output: text(),
			Measurements: []events.Measurement{{Name: text(), Unit: text(), Value: rapid.Float64().Draw(random, "value")}},
		}
	}
	list[0].Status = events.Failed
	return r.specs(nil, list...).finish(), len(list)
}

func TestJUnitParsesWhateverTheTestsPrinted(t *testing.T) {
	rapid.Check(t, func(random *rapid.T) {
		dir, specs := hostileRun(t, random)
		runner, _ := parseJUnit(t, dir, "junit_runner.xml")
		if file, _ := parseJUnit(t, dir, "junit_specs.xml"); file.Tests != specs || runner.Failures != 2 {
			random.Fatalf("%d of %d specs, and %d of 2 failures of the runner", file.Tests, specs, runner.Failures)
		}
	})
}

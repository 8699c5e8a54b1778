package gotest

import (
	"bytes"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rerun"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// The bytes with which package testing marks its output under -test.v=test2json. Before Go 1.27 it has only the first.
const (
	markFrame      = 0x16 // begins a line about a test
	markErrorBegin = 0x0f // begins what t.Error or t.Fatal wrote
	markErrorEnd   = 0x0e
	markEscape     = 0x1b // comes before any of these four that a test logged
)

var framing = regexp.MustCompile(`^(?:=== (RUN|PAUSE|CONT|NAME|ATTR|ARTIFACTS) +(\S*).*|--- (PASS|FAIL|SKIP): (.*) \(([\d.]+)s\))$`)

// unmark returns output as the test wrote it.
func unmark(output []byte) []byte {
	const marks = string(rune(markFrame)) + string(rune(markErrorBegin)) + string(rune(markErrorEnd)) + string(rune(markEscape))
	if !bytes.ContainsAny(output, marks) {
		return output
	}
	text := make([]byte, 0, len(output))
	for i := 0; i < len(output); i++ {
		switch c := output[i]; {
		case c == markEscape && i+1 < len(output) && strings.IndexByte(marks, output[i+1]) >= 0:
			i++
			text = append(text, output[i])
		case c != markFrame && c != markErrorBegin && c != markErrorEnd:
			text = append(text, c)
		}
	}
	return text
}

// test is a test or a subtest that has begun.
type test struct {
	name    string
	key     driver.Key
	parent  *test
	result  events.Test
	log     io.WriteCloser
	entries entries

	paused               bool
	open                 int  // subtests that have begun and not ended
	hasSubtests, hasFail bool // among its subtests
	waiting              int  // the open subtests that are paused
	watched              bool
	// parallel says that it called t.Parallel, and hasSequential that a subtest which did not has ended.
	parallel, hasSequential bool
	// independent says that no sequential sibling ran before it, whose effects it might need.
	independent bool
}

// transcript is a writer that follows the output of one start of a test binary.
type transcript struct {
	driver.Lines
	pkg   *Package
	batch driver.Batch
	tests []int

	planned map[string]int
	byName  map[string]*test
	begun   []*test
	current *test // whose output this is
	// failing are the tests of the last lines, if those were all failures. A panic's text comes after them.
	failing  []*test
	finished bool // the last word, PASS or FAIL, was seen
	opening  driver.Head
	crashes  driver.Crashes
	seed     int64

	watchdog     *driver.Watchdog[*test]
	open, active int // how many tests are running, and how many of those are active
}

func newTranscript(p *Package, batch driver.Batch, tests []int, watchdog *driver.Watchdog[*test]) *transcript {
	t := &transcript{pkg: p, batch: batch, tests: tests, watchdog: watchdog, planned: map[string]int{}, byName: map[string]*test{}}
	t.Take, t.Break, t.Escape = t.take, markFrame, markEscape
	for _, i := range tests {
		t.planned[p.Functions[i].Name] = i
	}
	return t
}

func (t *transcript) take(line []byte, begins bool) {
	// An error may follow a test's own output on one line.
	if at := bytes.Index(line, []byte{markErrorBegin, ' '}); at > 0 && line[at-1] != markEscape {
		t.take(line[:at], begins)
		line, begins = line[at:], true
	}
	marked, isError := line[0] == markFrame, line[0] == markErrorBegin
	line = unmark(line)
	_, _ = driver.Tee{t.batch.Output}.Write(line)
	if marked && t.frame(strings.TrimRight(string(line), "\r\n")) {
		t.crashes = driver.Crashes{} // the process lives
		return
	}
	_, _ = t.crashes.Write(line)
	if t.current != nil {
		_, _ = t.current.log.Write(line)
		t.current.entries.take(line, begins, isError)
	} else if len(t.begun) == 0 {
		_, _ = t.opening.Write(line)
		if seed, shuffled := strings.CutPrefix(string(line), "-test.shuffle "); shuffled {
			t.seed, _ = strconv.ParseInt(strings.TrimSpace(seed), 10, 64)
		}
	}
}

// frame takes in a line of package testing, and reports whether it was one.
func (t *transcript) frame(line string) bool {
	m := framing.FindStringSubmatch(line)
	if m == nil && line != "PASS" && line != "FAIL" {
		return false
	}
	if m == nil || m[3] != "FAIL" {
		t.closeFailing()
	}
	if m == nil {
		t.current, t.finished = nil, true
		return true
	}
	if m[1] == "RUN" {
		t.begin(m[2])
	}
	t.current = t.byName[m[2]+m[4]]
	switch {
	case t.current == nil:
	case t.current.result.Status != events.Running:
		t.current = nil
	case m[3] != "":
		seconds, _ := strconv.ParseFloat(m[5], 64)
		status := map[string]events.Status{"PASS": events.Passed, "FAIL": events.Failed, "SKIP": events.Skipped}[m[3]]
		t.end(t.current, line, status, seconds)
	case m[1] == "PAUSE":
		t.pause(t.current, true)
		t.current = nil
	case m[1] == "CONT":
		t.current.result.Started = time.Now()
		t.pause(t.current, false)
	}
	return true
}

func (t *transcript) begin(name string) {
	top, _, isSubtest := strings.Cut(name, "/")
	index, planned := t.planned[top]
	if !planned {
		return // a test may run another test binary, and print its output
	}
	test := &test{name: name, key: driver.Key{Test: index}, result: events.Test{Status: events.Running, Started: time.Now()}}
	if isSubtest {
		test.key.Subtest = name
		// A subtest's own name may hold slashes.
		for at := len(name); test.parent == nil && at > 0; {
			at = strings.LastIndexByte(name[:at], '/')
			if outer := t.byName[name[:max(0, at)]]; outer != nil && outer.result.Status == events.Running {
				test.parent = outer
			}
		}
		if test.parent == nil {
			return
		}
		test.parent.hasSubtests, test.parent.open = true, test.parent.open+1
		test.independent = !test.parent.hasSequential
	}
	if earlier := t.byName[name]; earlier != nil && earlier.result.Status == events.Failed {
		test.key.Subtest = name + " (again)" // under -test.count, a pass must not replace the failure
	}
	t.byName[name], t.begun, t.finished = test, append(t.begun, test), false
	test.log = t.batch.Recorder.Log(test.key)
	t.open++
	t.watch(test)
	t.report(test)
}

func (t *transcript) pause(test *test, paused bool) {
	test.paused, test.parallel = paused, true
	if parent := test.parent; parent != nil && paused {
		parent.waiting++
	} else if parent != nil {
		parent.waiting--
		test.independent = !parent.hasSequential
	}
	t.watch(test)
}

// focus returns the pattern that runs the test again, with every test that it may depend on.
func (test *test) focus() string {
	whole := test
	for at := test; at.parent != nil; at = at.parent {
		if !at.independent {
			whole = at.parent
		}
	}
	levels := strings.Split(whole.name, "/")
	for i, level := range levels {
		levels[i] = rerun.Pattern(level)
	}
	return strings.Join(levels, "/")
}

func (t *transcript) end(test *test, line string, status events.Status, seconds float64) {
	result := &test.result
	result.Status, result.Seconds = status, seconds
	switch {
	case status == events.Failed:
		result.Message, result.Location = test.entries.failure(t.pkg.Program.Dir)
	case status == events.Skipped:
		result.Message = test.entries.reason()
	case !test.hasSubtests && test.parent == nil && len(t.pkg.subtests[test.key.Test].run) > 0:
		result.Status, result.Message = events.Skipped, "no subtest matches the pattern"
	}
	_, _ = io.WriteString(test.log, line+"\n")
	t.settle(test)
	test.entries, t.current = entries{}, nil
	if status != events.Failed {
		_ = test.log.Close()
		return
	}
	t.failing = append(t.failing, test)
}

// settle reports a test that has ended. Its subtests stand for it, unless it failed and none of them did.
func (t *transcript) settle(test *test) {
	failed := test.result.Status == events.Failed
	test.result.Group = test.hasSubtests && (!failed || test.hasFail)
	if parent := test.parent; parent != nil {
		parent.open, parent.hasFail = parent.open-1, parent.hasFail || failed
		parent.hasSequential = parent.hasSequential || !test.parallel
	}
	t.open--
	t.watch(test)
	t.report(test)
}

func (t *transcript) report(test *test) {
	result := test.result
	if result.Status == events.Running || result.Status == events.Failed {
		result.Rerun, result.Seed = []string{"--focus=" + test.focus()}, t.seed
		if t.seed != 0 {
			result.Rerun = append(result.Rerun, "--test_args=-test.shuffle="+strconv.FormatInt(t.seed, 10))
		}
	}
	t.batch.Recorder.Report(test.key, result)
}

func (t *transcript) closeFailing() {
	for _, test := range t.failing {
		_ = test.log.Close()
	}
	t.failing = nil
}

package command

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// findings is what the output of test runners shows.
type findings struct {
	ran    bool   // some test did
	empty  string // how a run without one ended
	cached string // a package whose result was an earlier run's
}

var (
	testResult = regexp.MustCompile(`^--- (PASS|FAIL|SKIP): (\S+) \(`)
	packageEnd = regexp.MustCompile(`^(ok|\?)\s+(\S+)\s+(\(cached\)|[\d.]+s|\[no test files\])(.*)`)
	ginkgoEnd  = regexp.MustCompile(`^Ran (\d+) of \d+ Specs? in`)
	// gotestsum lists the tests that skipped, and then counts all, parents too.
	summarySkip = regexp.MustCompile(`^=== SKIP: (\S+) (\S+) \(`)
	summaryEnd  = regexp.MustCompile(`^DONE (?:\d+ runs, )?(\d+) tests?(?:, (\d+) skipped)?`)
)

// goRun is what has been seen of one test binary's run.
type goRun struct {
	// leaves holds whether a test passed, until a subtest shows it to be a parent.
	leaves  map[string]bool
	parents map[string]bool
	// explained says that its output has told what ran, so that its last line adds nothing.
	explained bool
	// ended says that PASS or FAIL was the last line about it.
	ended bool
	// inGinkgo says that the next result is that of the function which ran a Ginkgo suite.
	inGinkgo bool
}

// reading is a writer that follows a command's output.
type reading struct {
	driver.Lines
	findings
	runs map[string]*goRun // by package, which only "go test -json" names on each line
	idle map[string]bool   // the tests that gotestsum says skipped, and their parents
}

func newReading() *reading {
	r := &reading{runs: map[string]*goRun{}, idle: map[string]bool{}}
	r.Take = r.take
	return r
}

func (r *reading) take(line []byte, begins bool) {
	if !begins {
		return
	}
	r.readOtherRunners(line)
	var event struct{ Package, Output string }
	switch {
	case bytes.HasPrefix(line, []byte(`{"Time":`)) && json.Unmarshal(line, &event) == nil && telling([]byte(event.Output)):
		r.read(event.Package, event.Output)
	case telling(line):
		r.read("", string(line))
	}
}

// telling reports whether a line begins like one that matters, to spare the others the patterns.
func telling(line []byte) bool {
	const blank = "\x16 \t\r"
	for line = bytes.TrimLeft(line, blank); bytes.HasPrefix(line, []byte("\x1b[")); line = bytes.TrimLeft(line, blank) {
		_, line, _ = bytes.Cut(line, []byte("m")) // a colour
	}
	starts := [...]string{"--- ", "ok ", "ok\t", "? ", "?\t", "PASS", "FAIL", "Ran ", "=== SKIP: ", "DONE ", "testing: warning"}
	for _, start := range starts {
		if len(line) >= len(start) && line[0] == start[0] && string(line[:len(start)]) == start {
			return true
		}
	}
	return false
}

func (r *reading) read(pkg, line string) {
	line = strings.TrimSpace(plaintext.Clean(strings.TrimPrefix(line, "\x16")))
	run := r.runs[pkg]
	if run == nil {
		run = &goRun{leaves: map[string]bool{}, parents: map[string]bool{}}
		r.runs[pkg] = run
	}
	ended := run.ended
	run.ended = false
	if m := testResult.FindStringSubmatch(line); m != nil {
		run.add(m[2], m[1] != "SKIP")
	} else if m := ginkgoEnd.FindStringSubmatch(line); m != nil {
		r.note(m[1] != "0", line)
		run.explained, run.inGinkgo = true, true
	} else if m := summarySkip.FindStringSubmatch(line); m != nil {
		r.idle[m[1]+" "+m[2]] = true
		for parent := range parents(m[2]) {
			r.idle[m[1]+" "+parent] = true
		}
	} else if m := summaryEnd.FindStringSubmatch(line); m != nil {
		r.note(m[1] != m[2] && m[1] != strconv.Itoa(len(r.idle)), line)
		clear(r.idle)
	} else if m := packageEnd.FindStringSubmatch(line); m != nil {
		none := m[1] == "?" || strings.Contains(m[4], "[no tests to run]")
		if none || !run.explained {
			r.note(!none, line)
		}
		if !none && m[3] == "(cached)" {
			r.cached = m[2]
		}
		r.end(run)
		delete(r.runs, pkg)
	} else if strings.HasPrefix(line, "testing: warning: no tests to run") {
		r.note(false, line)
		run.explained = true
	} else if line == "PASS" || line == "FAIL" {
		if !run.explained || ended { // a binary without -test.v says no more
			r.note(true, line)
		}
		r.end(run)
		run.ended = true
	}
}

func (run *goRun) add(name string, ran bool) {
	run.explained = true
	if run.inGinkgo {
		run.inGinkgo = false
		return
	}
	for parent := range parents(name) {
		run.parents[parent] = true
	}
	run.leaves[name] = run.leaves[name] || ran
}

// end takes in the tests of a binary that has ended.
func (r *reading) end(run *goRun) {
	for name, ran := range run.leaves {
		if !run.parents[name] {
			r.note(ran, "")
		}
	}
	run.inGinkgo = false
	clear(run.leaves)
	clear(run.parents)
}

func (r *reading) note(ran bool, line string) {
	switch {
	case ran:
		r.ran = true
	case line == "":
		r.empty = "that every test skipped itself"
	case r.empty == "" || !strings.HasPrefix(line, "?"):
		r.empty = strconv.Quote(strings.Join(strings.Fields(line), " "))
	}
}

func (r *reading) close() findings {
	r.Flush()
	for _, run := range r.runs {
		r.end(run)
	}
	return r.findings
}

// parents yields the names of the Go tests that a subtest may lie within.
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at, c := range name {
			if c == '/' && !yield(name[:at]) {
				return
			}
		}
	}
}

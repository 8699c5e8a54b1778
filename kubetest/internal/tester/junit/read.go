// Package junit reads and looks after the JUnit files that testers write.
package junit

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

const (
	maxBytes = 512 << 20
	maxDepth = 100
	// maxMessage is the most that is kept of a case's message.
	maxMessage = 16 << 10
	// headBytes is how far into a file its root must begin.
	headBytes = 8 << 10
	// outside names a failure that a suite has beside its cases.
	outside = "(outside any test)"
)

// Case is one test case.
type Case struct {
	Suite, Class, Name string
	Status             events.Status
	Seconds            float64
	Message            string
}

// Report is what a file says.
type Report struct {
	// Cases has a case once, however often the file lists it. One that failed and then passed
	// is flaky. A suite's setup, and a failure outside any case, count as a case only if they failed.
	Cases []Case
	// Setup has the suites' setup that did not fail.
	Setup []Case
	// Miscounted is set if a suite counts failures or errors that no case shows.
	Miscounted bool
}

// ErrMalformed marks a file that no dashboard could read.
var ErrMalformed = errors.New("malformed or half-written")

var (
	// suiteNode matches the cases that Ginkgo writes for what is not a test.
	suiteNode = regexp.MustCompile(`^\[(?:(?:Synchronized|Report)?(?:Before|After)Suite|DeferCleanup \(Suite\))\]`)
	// root matches the start of a JUnit file.
	root = regexp.MustCompile(`(?s)^(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*<(?:\w+:)?testsuites?[\s/>]`)
)

// IsReport reports whether a file begins as JUnit does.
func IsReport(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(withoutBOM(io.LimitReader(file, headBytes)))
	return root.Match(head)
}

// Read reads a file of any dialect.
func Read(path string) (Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxBytes {
		return Report{}, fmt.Errorf("it is larger than %d MiB; have the tests' output written to other files", maxBytes>>20)
	}
	p := parser{at: map[Case]int{}}
	if err := p.parse(newDecoder(file)); err != nil {
		return p.report, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	troubled := func(c Case) bool { return c.Status == events.Failed || c.Status == events.Flaky }
	p.report.Miscounted = p.countsFailures && !slices.ContainsFunc(p.report.Cases, troubled)
	return p.report, nil
}

// element is an open element, with the case that its contents belong to.
type element struct {
	suite   string
	owner   *Case
	isCase  bool
	isSuite bool
	outcome events.Status // what the element says of its owner
	summary string
	text    []byte
}

type parser struct {
	open           []element
	rooted         bool
	countsFailures bool
	report         Report
	at             map[Case]int // by suite, class and name
}

func (p *parser) parse(d *xml.Decoder) error {
	for {
		token, err := d.Token()
		switch {
		case errors.Is(err, io.EOF) && p.rooted:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it holds no XML")
		case err != nil:
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if err := p.start(token); err != nil {
				return err
			}
		case xml.CharData:
			if last := len(p.open) - 1; last >= 0 && p.open[last].outcome != "" {
				p.open[last].text = append(p.open[last].text, token[:min(len(token), maxMessage-len(p.open[last].text))]...)
			}
		case xml.EndElement:
			p.end()
		}
	}
}

func (p *parser) start(start xml.StartElement) error {
	attr := func(name string) string {
		if at := slices.IndexFunc(start.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); at >= 0 {
			return plain(plaintext.Ends(start.Attr[at].Value, maxMessage))
		}
		return ""
	}
	var e element
	if len(p.open) == maxDepth {
		return fmt.Errorf("its elements are nested more than %d deep", maxDepth)
	} else if len(p.open) > 0 {
		e.suite, e.owner = p.open[len(p.open)-1].suite, p.open[len(p.open)-1].owner
	}
	switch name := start.Name.Local; {
	case name == "testsuites" || name == "testsuite":
		p.rooted, e.isSuite, e.owner = true, true, nil
		if name == "testsuite" {
			e.suite = cmp.Or(attr("name"), e.suite)
		}
		failures, _ := strconv.Atoi(attr("failures"))
		errs, _ := strconv.Atoi(attr("errors"))
		p.countsFailures = p.countsFailures || failures > 0 || errs > 0
	case !p.rooted:
		return fmt.Errorf("its root is <%s>, not <testsuites>", name)
	case name == "testcase":
		e.isCase, e.owner = true, &Case{
			Suite: e.suite, Class: attr("classname"), Name: attr("name"), Status: statusOf(cmp.Or(attr("status"), attr("result"))),
		}
		if seconds, err := strconv.ParseFloat(attr("time"), 64); err == nil && seconds > 0 && !math.IsInf(seconds, 0) {
			e.owner.Seconds = seconds
		}
		if failure := attr("failure"); failure != "" { // Node's test runner
			e.owner.Status, e.owner.Message = events.Failed, failure
		}
	default:
		e.outcome, e.summary = outcomeOf(name), attr("message")
	}
	p.open = append(p.open, e)
	return nil
}

func (p *parser) end() {
	e := p.open[len(p.open)-1]
	p.open = p.open[:len(p.open)-1]
	message := plain(string(e.text))
	// Reports show a message by its first line, and pytest's text begins with the test's source.
	if before, _, found := strings.Cut(message, e.summary); !found || strings.Contains(before, "\n") {
		message = strings.TrimSpace(e.summary + "\n" + message)
	}
	switch {
	case e.isCase && (e.owner.Status == events.Failed || !suiteNode.MatchString(e.owner.Name)):
		p.add(*e.owner)
	case e.isCase:
		p.report.Setup = append(p.report.Setup, *e.owner)
	case e.isSuite:
		p.report.Setup = append(p.report.Setup, Case{Suite: e.suite, Name: outside, Status: events.Passed})
	case e.outcome == events.Failed && e.owner == nil:
		p.add(Case{Suite: e.suite, Name: outside, Status: events.Failed, Message: message})
	case e.outcome != "" && e.owner != nil &&
		(rank(e.outcome) > rank(e.owner.Status) || e.outcome == e.owner.Status && e.owner.Message == ""):
		e.owner.Status, e.owner.Message = e.outcome, message
	}
}

// add takes in a case, which may be another run of an earlier one.
func (p *parser) add(c Case) {
	key := Case{Suite: c.Suite, Class: c.Class, Name: c.Name}
	at, seen := p.at[key]
	if !seen {
		p.at[key], p.report.Cases = len(p.report.Cases), append(p.report.Cases, c)
		return
	}
	switch earlier := &p.report.Cases[at]; {
	case earlier.Status == events.Failed && c.Status == events.Passed:
		earlier.Status = events.Flaky
	case Worse(c.Status, earlier.Status):
		*earlier = c
	}
}

// Worse reports whether a result says more about a test than another does: a pass more than a skip, a failure most.
func Worse(status, than events.Status) bool {
	order := []events.Status{events.Skipped, events.Passed, events.Flaky, events.Failed}
	return slices.Index(order, status) > slices.Index(order, than)
}

// rank orders what the elements of one case may say of it.
func rank(status events.Status) int {
	return slices.Index([]events.Status{events.Passed, events.Flaky, events.Skipped, events.Failed}, status)
}

func outcomeOf(element string) events.Status {
	switch element {
	case "failure", "error":
		return events.Failed
	case "skipped":
		return events.Skipped
	case "flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun":
		return events.Flaky
	}
	return ""
}

func statusOf(attribute string) events.Status {
	switch strings.ToLower(attribute) {
	case "fail", "failed", "failure", "error", "errored", "panicked", "timedout", "timeout", "interrupted", "aborted":
		return events.Failed
	case "skip", "skipped", "notrun", "disabled", "pending", "ignored", "suppressed":
		return events.Skipped
	}
	return events.Passed
}

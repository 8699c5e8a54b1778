// Package junit reads and looks after the JUnit files that testers write.
package junit

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Case is one test case.
type Case struct {
	Class, Name string
	Status      events.Status
	Seconds     float64
	Message     string
}

// Totals is what the suites of a file say of themselves.
type Totals struct {
	// Broken is set if a suite counts a failure or an error, whatever its cases say.
	Broken bool
}

// ErrMalformed marks a file that no dashboard could read.
var ErrMalformed = errors.New("malformed or half-written")

// suiteNode matches the cases that Ginkgo writes for what is not a test.
var suiteNode = regexp.MustCompile(`^\[(?:(?:Synchronized|Report)?(?:Before|After)Suite|DeferCleanup \(Suite\))\]`)

type detail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type testCase struct {
	Name      string   `xml:"name,attr"`
	Class     string   `xml:"classname,attr"`
	Time      string   `xml:"time,attr"`
	Status    string   `xml:"status,attr"`
	Failures  []detail `xml:"failure"`
	Errors    []detail `xml:"error"`
	Skipped   []detail `xml:"skipped"`
	Flakes    []detail `xml:"flakyFailure"`
	FlakyErrs []detail `xml:"flakyError"`
}

// Read calls each for the cases in the file, one at a time and with long texts
// cut short. A suite's setup counts as a case only if it failed.
func Read(path string, each func(Case)) (Totals, error) {
	file, err := os.Open(path)
	if err != nil {
		return Totals{}, err
	}
	defer file.Close()
	d := xml.NewDecoder(&clipper{in: bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))})
	d.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf") {
			return input, nil // its byte order mark has had it decoded
		}
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	totals, err := decode(d, each)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return totals, err
}

func decode(d *xml.Decoder, each func(Case)) (totals Totals, _ error) {
	rooted := false
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) && rooted {
			return totals, nil
		} else if errors.Is(err, io.EOF) {
			return totals, errors.New("it holds no XML")
		} else if err != nil {
			return totals, err
		}
		element, isStart := token.(xml.StartElement)
		switch name := element.Name.Local; {
		case !isStart:
		case name == "testsuites" || name == "testsuite":
			rooted = true
			for _, attr := range element.Attr {
				if n, _ := strconv.Atoi(attr.Value); n > 0 && (attr.Name.Local == "failures" || attr.Name.Local == "errors") {
					totals.Broken = true
				}
			}
		case !rooted:
			return totals, fmt.Errorf("its root is <%s>, not <testsuites>", name)
		case name == "testcase":
			var raw testCase
			if err := d.DecodeElement(&raw, &element); err != nil {
				return totals, err
			}
			if c := raw.judge(); c.Status == events.Failed || !suiteNode.MatchString(c.Name) {
				each(c)
			}
		}
	}
}

func (t testCase) judge() Case {
	c := Case{Class: t.Class, Name: t.Name, Status: events.Passed}
	if seconds, err := strconv.ParseFloat(t.Time, 64); err == nil && seconds > 0 && !math.IsInf(seconds, 0) {
		c.Seconds = seconds
	}
	if failures := append(t.Failures, t.Errors...); len(failures) > 0 {
		c.Status, c.Message = events.Failed, failures[0].text()
	} else if len(t.Skipped) > 0 || t.Status == "notrun" || t.Status == "disabled" {
		c.Status, c.Message = events.Skipped, cmp.Or(append(t.Skipped, detail{})[0].text(), "skipped")
	} else if flakes := append(t.Flakes, t.FlakyErrs...); len(flakes) > 0 {
		c.Status, c.Message = events.Flaky, flakes[0].text()
	}
	return c
}

func (d detail) text() string {
	if text := strings.TrimSpace(d.Text); !strings.Contains(text, d.Message) {
		return strings.TrimSpace(d.Message + "\n" + text)
	}
	return strings.TrimSpace(d.Text)
}

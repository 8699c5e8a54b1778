// Package junit renders a result as JUnit XML that Spyglass and TestGrid parse, whatever the tests printed.
package junit

import (
	"encoding/xml"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

type document struct {
	XMLName xml.Name `xml:"testsuites"`
	totals
	Suite suite `xml:"testsuite"`
}

type totals struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type suite struct {
	Name string `xml:"name,attr"`
	totals
	Timestamp  string      `xml:"timestamp,attr,omitempty"`
	Properties *properties `xml:"properties"`
	Cases      []testCase  `xml:"testcase"`
}

type testCase struct {
	Name       string      `xml:"name,attr"`
	Classname  string      `xml:"classname,attr"`
	Status     string      `xml:"status,attr,omitempty"`
	Time       string      `xml:"time,attr"`
	Properties *properties `xml:"properties"`
	Failure    *outcome    `xml:"failure"`
	Flake      *outcome    `xml:"flakyFailure"` // as Surefire writes it: not a failure, and not a plain pass
	Skipped    *outcome    `xml:"skipped"`
	Output     *outcome    `xml:"system-out"`
}

type properties struct {
	List []property `xml:"property"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type outcome struct {
	Message string `xml:"message,attr,omitempty"`
	Type    string `xml:"type,attr,omitempty"`
	// Text is escaped by escape: the encoder would spell out every line end.
	Text string `xml:",innerxml"`
}

const maxName, maxSummary = 2000, 300

// attribute returns s fit for an attribute of at most limit bytes.
func attribute(s string, limit int) string { return plaintext.Ends(plaintext.Line(s), limit) }

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// newOutcome keeps the first line of message as its summary, and both ends of it, in limit bytes, as its text.
func newOutcome(kind, message string, limit int) *outcome {
	message = plaintext.Clean(message)
	return &outcome{
		Type:    kind,
		Message: attribute(plaintext.FirstLine(message), min(limit, maxSummary)),
		Text:    escaper.Replace(plaintext.Ends(message, limit)),
	}
}

func (c *testCase) addProperty(name, value string) {
	if value == "" {
		return
	}
	if c.Properties == nil {
		c.Properties = &properties{}
	}
	c.Properties.List = append(c.Properties.List, property{attribute(name, maxSummary), attribute(value, maxName)})
}

func seconds(s float64) string { return strconv.FormatFloat(s, 'f', 3, 64) }

func render(name string, r events.Result, took float64, cases []testCase) []byte {
	sum := totals{Tests: len(cases), Time: seconds(took)}
	for _, c := range cases {
		if c.Failure != nil {
			sum.Failures++
		} else if c.Skipped != nil {
			sum.Skipped++
		}
	}
	doc := document{totals: sum, Suite: suite{Name: name, totals: sum, Properties: simulated(r), Cases: cases}}
	if !r.Started.IsZero() {
		doc.Suite.Timestamp = r.Started.UTC().Format("2006-01-02T15:04:05")
	}
	data, _ := xml.MarshalIndent(doc, "", "  ") // fails only on a type that it cannot encode
	return append(append([]byte(xml.Header), data...), '\n')
}

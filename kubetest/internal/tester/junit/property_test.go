package junit

import (
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2/reporters"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/kubetest/kubetest/artifacts/events"
)

// noise returns what a test might print, with much that a writer must escape.
func noise(random *rand.Rand, pieces int) string {
	alphabet := []string{
		`"`, "'", "&", "<", ">", "\n", "\t", ";", "#", "&#", "&amp;", "]]", "é", "😀", "key", " ", "\x1b[31m", "\b", "\x00", "\xff",
	}
	var text strings.Builder
	for range random.IntN(pieces + 1) {
		text.WriteString(alphabet[random.IntN(len(alphabet))])
	}
	return text.String()
}

// written is a case, with what it printed.
type written struct {
	Case
	output string
}

// byHand writes a report as the tools do that escape text in one way, whatever XML allows.
func byHand(text func(string) string) func(*testing.T, []written) string {
	return func(t *testing.T, cases []written) string {
		report := `<?xml version="1.0" encoding="UTF-8"?><testsuite>`
		for _, c := range cases {
			outcome := map[events.Status]string{events.Failed: "<failure>" + text(c.output) + "</failure>",
				events.Skipped: "<skipped/>"}[c.Status]
			report += fmt.Sprintf(`<testcase name="%s">%s<system-out>%s</system-out></testcase>`, escaped(c.Name), outcome, text(c.output))
		}
		return save(t, report+"</testsuite>")
	}
}

func escaped(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text))
	return b.String()
}

func references(format string) func(string) string {
	return func(text string) string {
		var b strings.Builder
		for _, r := range text {
			fmt.Fprintf(&b, format, r)
		}
		return b.String()
	}
}

func byGinkgo(t *testing.T, cases []written) string {
	var report types.Report
	states := map[events.Status]types.SpecState{
		events.Passed: types.SpecStatePassed, events.Failed: types.SpecStateFailed, events.Skipped: types.SpecStateSkipped,
	}
	for _, c := range cases {
		report.SpecReports = append(report.SpecReports, types.SpecReport{
			LeafNodeType: types.NodeTypeIt, LeafNodeText: c.Name, State: states[c.Status],
			CapturedStdOutErr: c.output, Failure: types.Failure{Message: c.output},
		})
	}
	path := save(t, "")
	if err := reporters.GenerateJUnitReportWithConfig(report, path, reporters.JunitReportConfig{OmitLeafNodeType: true}); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhateverAWriterProducesIsRead(t *testing.T) {
	for name, write := range map[string]func(*testing.T, []written) string{
		"Ginkgo":       byGinkgo,
		"encoding/xml": byHand(escaped),
		"decimal":      byHand(references("&#%d;")),
		"hexadecimal":  byHand(references("&#x%04X;")),
		"raw controls": byHand(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace),
		"CDATA": byHand(func(text string) string {
			return "<![CDATA[" + strings.ReplaceAll(text, "]]>", "]]]]><![CDATA[>") + "]]>"
		}),
	} {
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			var cases []written
			for i := range 1 + random.IntN(6) {
				status := []events.Status{events.Passed, events.Failed, events.Skipped}[random.IntN(3)]
				cases = append(cases, written{Case{Name: fmt.Sprintf(`é <"%d"> &#27; 😀`, i), Status: status}, noise(random, 3000)})
			}
			got, err := readAll(write(t, cases))
			if err != nil || !slices.EqualFunc(got, cases,
				func(a Case, b written) bool { return a.Name == b.Name && a.Status == b.Status }) {
				t.Fatalf("%s, seed %d: %d of %d cases were read: %v", name, seed, len(got), len(cases), err)
			}
		}
	}
}

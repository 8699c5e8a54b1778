package junit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubetest/kubetest/artifacts/events"
)

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "junit.xml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func readAll(path string) (cases []Case, err error) {
	report, err := Read(path)
	return report.Cases, err
}

const sample = `<testsuites><!-- it's > a "comment" --><testsuite><testsuite>
<testcase name="[BeforeSuite]"/>
<testcase name="café > tea" classname="c" time="1.5"><system-out><![CDATA[<testcase name="no"/>]]></system-out></testcase>
<testcase name="b" time="NaN"><error message="boom">trace</error></testcase>
<testcase name="c"><skipped/></testcase>
<testcase name="[AfterSuite]"><failure message="m">m in full</failure></testcase>
</testsuite></testsuite></testsuites>`

func TestEachEncodingGivesTheSameCases(t *testing.T) {
	want := []Case{
		{Class: "c", Name: "café > tea", Status: events.Passed, Seconds: 1.5},
		{Name: "b", Status: events.Failed, Message: "boom\ntrace"},
		{Name: "c", Status: events.Skipped},
		{Name: "[AfterSuite]", Status: events.Failed, Message: "m in full"},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + sample)
	for name, text := range map[string]string{
		"plain": sample, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"), "UTF-16": utf16,
		"Latin-1": `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(sample, "é", "\xe9"),
	} {
		if got, err := readAll(save(t, text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestAFileThatIsCutAnywhereIsMalformed(t *testing.T) {
	for n := range len(sample) {
		if _, err := readAll(save(t, sample[:n])); !errors.Is(err, ErrMalformed) {
			t.Errorf("the first %d bytes: %v", n, err)
		}
	}
}

func TestDialects(t *testing.T) {
	long := strings.Repeat("é&amp;&#27;[0m\b&#x1F600;", 5000)
	for name, c := range map[string]struct{ cases, want string }{
		"a status attribute": {
			`<testcase name="a" status="failed"/><testcase name="b" status="notrun"/><testcase name="c" status="run"/>`,
			"a failed|b skipped|c passed",
		},
		"a failure attribute":  {`<testcase name="a" failure="no"/>`, "a failed no"},
		"a suite's own error":  {`<error message="no setup"/><testcase name="a"/>`, "(outside any test) failed no setup|a passed"},
		"a skip and an error":  {`<testcase name="a"><error message="teardown"/><skipped/></testcase>`, "a failed teardown"},
		"a case within a case": {`<testcase name="a"><testcase name="b"><failure/></testcase></testcase>`, "b failed|a passed"},
		"a reason after the source": {
			"<testcase name='a'><failure message='2 != 1'>def a():\nE 2 != 1</failure></testcase>", "a failed 2 != 1\ndef a():\nE 2 != 1",
		},
		"Surefire's flake": {`<testcase name="a"><flakyFailure message="once"/></testcase>`, "a flaky once"},
		"Surefire's reruns": {
			`<testcase name="a"><failure message="first"/><rerunFailure message="second"/></testcase>`, "a failed first",
		},
		"failed, then passed":  {`<testcase name="a"><failure>once</failure></testcase><testcase name="a"/>`, "a flaky once"},
		"passed, then failed":  {`<testcase name="a"/><testcase name="a"><failure/></testcase>`, "a failed"},
		"failed, then skipped": {`<testcase name="a"><failure/></testcase><testcase name="a"><skipped/></testcase>`, "a failed"},
		"namesakes of two classes": {
			`<testcase classname="x" name="a"><failure/></testcase><testcase classname="y" name="a"/>`, "a failed|a passed",
		},
		"control characters": {
			"<testcase name='&#27;[32ma\x1b[0m'><failure>\b&#x0;\xff&amp;#27;</failure></testcase>", `a failed \x08\x00` + "\uFFFD&#27;",
		},
		"long output": {`<testcase name="a"><system-out>` + long + `</system-out></testcase>`, "a passed"},
	} {
		cases, err := readAll(save(t, "<testsuite>"+c.cases+"</testsuite>"))
		var got []string
		for _, c := range cases {
			got = append(got, strings.TrimSpace(c.Name+" "+string(c.Status)+" "+c.Message))
		}
		if err != nil || strings.Join(got, "|") != c.want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAbsurdNestingIsRefusedWhereItBegins(t *testing.T) {
	_, err := readAll(save(t, "<testsuite><testcase>"+strings.Repeat("<a>", maxDepth)+"<<<"))
	if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), "nested") {
		t.Error(err)
	}
}

func TestAReportIsKnownByItsRoot(t *testing.T) {
	for text, want := range map[string]bool{
		"\uFEFF<?xml version='1.0'?>\r\n<!-- a\nb -->\n<testsuites>": true, "<testsuite name='cut": true,
		"": false, "<coverage><testsuite/></coverage>": false, "got <testsuite/>": false, "<testsuitesque/>": false,
	} {
		if IsReport(save(t, text)) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

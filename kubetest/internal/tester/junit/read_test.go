package junit

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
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
	_, err = Read(path, func(c Case) { cases = append(cases, c) })
	return cases, err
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
		{Name: "c", Status: events.Skipped, Message: "skipped"},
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

func TestLongTextsAreNotHeld(t *testing.T) {
	long := strings.Repeat("é&amp;x", 1<<20)
	path := save(t, `<testsuite><testcase name="a"><failure message="`+long+`">`+long+`</failure><system-out><![CDATA[`+long+`]]></system-out></testcase><testcase name="b"/></testsuite>`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cases, err := readAll(path)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || len(cases) != 2 || cases[0].Status != events.Failed || allocated > 4<<20 {
		t.Errorf("%d cases, %v, with %d bytes allocated", len(cases), err, allocated)
	}
}

package ginkgo

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestLongStringsKeepBothEndsAndStayValid(t *testing.T) {
	for _, filler := range []string{"x", "x y", `\`, `"`, `\"`, "\x1b", "é", "\n\"é\\ "} {
		// The shifts put every kind of byte at the edges of the buffers.
		for shift := range 8 {
			for _, size := range []int{10, keptBytes, 5 * keptBytes} {
				text := "first " + strings.Repeat("-", shift) + strings.Repeat(filler, size) + " last"
				data, _ := json.Marshal([]string{text, "next"})
				clipped, err := io.ReadAll(clipStrings(bytes.NewReader(data)))
				var got []string
				if err = errors.Join(err, json.Unmarshal(clipped, &got)); err != nil {
					t.Fatalf("%q times %d: %v", filler, size, err)
				}
				if len(clipped) > 4*keptBytes || !strings.HasPrefix(got[0], "first") || !strings.HasSuffix(got[0], "last") ||
					got[1] != "next" || size == 10 && got[0] != text {
					t.Fatalf("%q times %d became %d bytes: %.30q", filler, size, len(clipped), got)
				}
			}
		}
	}
}

func writeReport(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "report.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAHugeReportIsReadInLittleMemory(t *testing.T) {
	path := writeReport(t, `[{"SpecReports":[{"State":"failed","CapturedStdOutErr":"`+strings.Repeat("x",
		50<<20)+`"}],"SuiteDescription":"d"}]`)
	var before, after runtime.MemStats
	var state State
	runtime.ReadMemStats(&before)
	report, err := ReadReport(path, func(s Spec) { state = s.State })
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || state != Failed || report.Description != "d" || allocated > 5<<20 {
		t.Errorf("%+v, %q, %v, with %d bytes allocated", report, state, err, allocated)
	}
}

func TestNoPartOfAReportPassesForOne(t *testing.T) {
	const whole = `[{"SuiteSucceeded":true,"SpecReports":[{"State":"passed"}]}]`
	for n := range len(whole) {
		if _, err := ReadReport(writeReport(t, whole[:n]), func(Spec) {}); err == nil {
			t.Errorf("%s was accepted", whole[:n])
		}
	}
	if _, err := ReadReport(writeReport(t, "[]"), func(Spec) {}); !errors.Is(err, ErrNoReport) {
		t.Errorf("an empty array: %v", err)
	}
}

func TestExactFocusFitsInArgumentsAndMatchesNoOtherName(t *testing.T) {
	var names []string
	for n := range 600 {
		names = append(names, strings.Repeat("a.", n))
	}
	patterns := ExactFocus("(d)", names)
	for _, pattern := range patterns {
		if len(pattern) >= 128<<10 {
			t.Errorf("a pattern has %d bytes", len(pattern))
		}
	}
	re := regexp.MustCompile(strings.Join(patterns, "|"))
	for _, name := range []string{names[0], names[1], names[300], names[599]} {
		if !re.MatchString("(d) "+name) || re.MatchString("(d) "+name+"a") || re.MatchString("x(d) "+name) {
			t.Errorf("the name of %d bytes is not matched exactly", len(name))
		}
	}
}

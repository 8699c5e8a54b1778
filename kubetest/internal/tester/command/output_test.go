package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestWhatGoAndGinkgoSayOfTheirRuns(t *testing.T) {
	const (
		skips   = "=== RUN   TestA\n=== RUN   TestA/x\n--- PASS: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\nPASS\nok  \tm/a\t0.002s\n"
		noSpecs = "=== RUN   TestS\n\x1b[38;5;10m\x1b[1mRan 0 of 1 Specs in 0.000 seconds\x1b[0m\n" +
			"SUCCESS!\n--- PASS: TestS (0.00s)\nPASS\nok  \tm/s\t0.01s\n"
		none = "testing: warning: no tests to run\nPASS\n"
	)
	for output, want := range map[string]string{
		"ok so far\nall good\n":                                    "",
		"ok  \tm\t0.002s [no tests to run]\n":                      "empty",
		"?   \tm\t[no test files]\n":                               "empty",
		"ok  \tm\t(cached) [no tests to run]\n":                    "empty",
		"ok  \tm/a\t0.002s [no tests to run]\nok  \tm/b\t0.002s\n": "ran",
		"ok  \tm/a\t0.002s\nok  \tm/b\t(cached)\n":                 "cached",
		none:            "empty",
		none + "PASS\n": "ran",
		skips:           "empty",
		skips + "--- PASS: TestA (0.00s)\nPASS\nok  \tm/b\t0.002s\n": "ran",
		strings.Replace(skips, "SKIP", "PASS", 1):                    "ran",
		noSpecs: "empty",
		noSpecs + "Ran 2 of 2 Specs in 0.1 seconds\nPASS\n":                          "ran",
		strings.Replace(noSpecs, "PASS\n", "--- PASS: TestPlain (0.00s)\nPASS\n", 1): "ran",
		"=== SKIP: . TestA/x (0.00s)\nDONE 2 tests, 1 skipped in 0.3s\n":             "empty",
		"DONE 0 tests in 0.3s\n":            "empty",
		"DONE 2 tests, 2 skipped in 0.3s\n": "empty",
		"DONE 2 tests, 1 skipped in 0.3s\n": "ran",
	} {
		asJSON := ""
		for line := range strings.Lines(output) {
			quoted, _ := json.Marshal(line)
			asJSON += fmt.Sprintf(`{"Time":"","Action":"output","Package":"m","Output":%s}`+"\n", quoted)
		}
		for _, text := range []string{output, strings.ReplaceAll(output, "\n", "\r\n"), asJSON} {
			r := newReading()
			for i := range len(text) {
				_, _ = r.Write([]byte{text[i]})
			}
			got := ""
			switch found := r.close(); {
			case found.cached != "":
				got = "cached"
			case found.ran:
				got = "ran"
			case found.empty != "":
				got = "empty"
			}
			if got != want {
				t.Errorf("%q, want %q, for:\n%s", got, want, text)
			}
		}
	}
}

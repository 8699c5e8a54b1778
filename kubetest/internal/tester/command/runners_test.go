package command

import (
	"strings"
	"testing"
)

func TestWhatPytestAndBatsSayOfTheirRuns(t *testing.T) {
	const skips = `that every test skipped itself`
	for output, want := range map[string]findings{
		"===== 1 skipped, 4 deselected in 0.06s =====\n": {empty: `"1 skipped, 4 deselected in 0.06s"`},

		"\x1b[33m== \x1b[33m\x1b[1m1 skipped\x1b[0m\x1b[33m in 0.04s\x1b[0m\x1b[33m ==\x1b[0m\n": {empty: `"1 skipped in 0.04s"`},
		"no tests ran in 0.01s\n":                                    {empty: `"no tests ran in 0.01s"`},
		"1/5 tests collected (4 deselected) in 0.02s\n":              {empty: `"1/5 tests collected (4 deselected) in 0.02s"`},
		"== 2 passed, 1 skipped, 1 warning in 61.20s (0:01:01) ==\n": {ran: true},
		"1 skipped in 0.1s\n1 xfailed in 0.1s\n":                     {ran: true, empty: `"1 skipped in 0.1s"`},
		"5 pods in 2.0s\n3 files skipped in 0.2s\nok then # skip\n":  {},
		"1..0\n": {empty: `"1..0"`},
		"1..2\nok 1 a in 7ms # skip later\nok 2 b # SKIP\n": {empty: skips},
		"1..2\nok 1 a # skip\nok 2 skips nothing\n":         {ran: true, empty: skips},
	} {
		for _, text := range []string{output, strings.ReplaceAll(output, "\n", "\r\n")} {
			r := newReading()
			_, _ = r.Write([]byte(text))
			if got := r.close(); got != want {
				t.Errorf("%+v, want %+v, for %q", got, want, text)
			}
		}
	}
}

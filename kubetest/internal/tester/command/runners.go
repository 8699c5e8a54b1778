package command

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/kubetest/kubetest/internal/plaintext"
)

var (
	pytestEnd  = regexp.MustCompile(`^=* ?((?:no tests ran|(?:[\d/]+ [a-z ]+(?:, | \(|\))?)+) in [\d.]+s)(?: \([\d:]+\))? ?=*$`)
	pytestRan  = regexp.MustCompile(`\d (?:subtests )?x?(?:passed|failed)`)
	pytestIdle = regexp.MustCompile(`no tests ran|\d (?:skipped|deselected|tests? collected)`)
	tapResult  = regexp.MustCompile(`^(?:not )?ok \d+(?: |$)`)
	tapSkip    = regexp.MustCompile(`(?i) # skip\b`)
)

// readOtherRunners takes in pytest's last line, and the lines of TAP, which bats writes.
func (r *reading) readOtherRunners(line []byte) {
	const longestSummary = 400
	line = bytes.TrimRight(line, "\r\n")
	switch {
	case string(line) == "1..0":
		r.note(false, string(line))
	case (bytes.HasPrefix(line, []byte("ok ")) || bytes.HasPrefix(line, []byte("not ok "))) && tapResult.Match(line):
		r.note(!tapSkip.Match(line), "")
	case len(line) <= longestSummary && len(line) > 0 && strings.IndexByte("=\x1bn0123456789", line[0]) >= 0 &&
		bytes.Contains(line, []byte(" in ")):
		m := pytestEnd.FindStringSubmatch(plaintext.Clean(string(line)))
		if ran := m != nil && pytestRan.MatchString(m[1]); ran || m != nil && pytestIdle.MatchString(m[1]) {
			r.note(ran, m[1])
		}
	}
}

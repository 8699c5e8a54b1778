package driver

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// gomegaIndent comes before each line of a value in Gomega's messages.
	gomegaIndent = "    "
	// maxFolded is the longest line that is made of several.
	maxFolded = 300
)

var (
	// testifyFrame matches the trace that testify puts before its reason, and the indentation of the reason's lines.
	testifyFrame = regexp.MustCompile(`(?s)\A\s*Error Trace:\t.*?\n\tError: +\t|(?m)^\t(?: +\t)?`)
	// gomegaValue matches a value, with its type.
	gomegaValue = regexp.MustCompile(`(?m)^    <.+>: `)
	// gomegaError matches an error's type, after which come its text and a dump of its fields.
	gomegaError   = regexp.MustCompile(`^    <.+>: ?$`)
	gomegaOpening = regexp.MustCompile(`^(?:Expected|Unexpected|The function) ?`)
	gomegaWait    = regexp.MustCompile(`^(?:Timed out|Failed) after [\d.]+s\.$`)
)

// Reason returns an assertion's message so that it begins with the reason, since reports show a message by its first line.
// The test's log has it as it was.
func Reason(message string) string {
	message = strings.TrimSpace(message)
	switch lines := strings.Split(message, "\n"); {
	case strings.HasPrefix(message, "Error Trace:"):
		return testifyFrame.ReplaceAllString(message, "")
	case gomegaValue.MatchString(message) || gomegaWait.MatchString(lines[0]):
		return fold(withoutDumps(lines))
	}
	return message
}

// withoutDumps leaves only the text of each error in a message of Gomega.
func withoutDumps(lines []string) (kept []string) {
	for len(lines) > 0 {
		end, dump := 1, 0
		for gomegaError.MatchString(lines[0]) && end < len(lines) && strings.HasPrefix(lines[end], gomegaIndent) {
			if rest := lines[end][len(gomegaIndent):]; rest != "" && !strings.ContainsAny(rest[:1], " }]") {
				dump = end
			}
			end++
		}
		if dump > 1 {
			kept = append(kept, lines[1:dump]...)
		} else {
			kept = append(kept, lines[:end]...)
		}
		lines = lines[end:]
	}
	if slices.Contains(kept, "Unexpected error:") {
		kept = slices.DeleteFunc(kept, func(line string) bool { return line == "occurred" })
	}
	return kept
}

// fold joins the first lines, up to one that continues a value or would make the line long.
func fold(lines []string) string {
	first, n := lines[0], 1
	for ; n < len(lines); n++ {
		line := strings.TrimSpace(lines[n])
		continues := strings.HasPrefix(lines[n], gomegaIndent) && strings.HasPrefix(lines[n-1], gomegaIndent)
		if continues || line == "" || len(first) > maxFolded {
			break
		}
		if !strings.HasSuffix(first, ":") && !strings.HasSuffix(first, ".") && gomegaOpening.MatchString(line) {
			first += ":" // after the user's description
		}
		first += " " + line
	}
	return strings.Join(append([]string{first}, lines[n:]...), "\n")
}

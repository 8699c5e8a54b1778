package driver

import (
	"bytes"
	"slices"
)

// Crashes is a writer that keeps the last few reports of a Go program's death: a panic, a fatal
// error or a SIGQUIT, with the stacks. A test can print the like, so they count only if it did die.
type Crashes struct {
	lines   Lines
	reports [][]byte
}

func (c *Crashes) Write(p []byte) (int, error) {
	c.lines.Take = c.take
	return c.lines.Write(p)
}

func (c *Crashes) take(line []byte, begins bool) {
	const mostReports, mostBytes = 16, 256 << 10
	opens := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	if begins && slices.ContainsFunc([]string{"panic: ", "fatal error: ", "SIGQUIT: "}, opens) {
		c.reports = append(c.reports[max(0, len(c.reports)-mostReports+1):], nil)
	}
	if last := len(c.reports) - 1; last >= 0 && len(c.reports[last]) < mostBytes {
		c.reports[last] = append(c.reports[last], line...)
	}
}

// All returns the reports in order, each with what followed it.
func (c *Crashes) All() (reports []string) {
	for _, report := range c.reports {
		reports = append(reports, string(report))
	}
	return reports
}

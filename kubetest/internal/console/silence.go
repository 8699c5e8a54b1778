package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// longSilence is how long the console prints nothing before it says what the run is waiting for.
const longSilence = time.Minute

// breakSilence names the running steps and tests, and what the clusters are waiting for.
func (c *Console) breakSilence() {
	const shownTests = 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return
	}
	if len(c.activity.steps) == 0 {
		c.silence.Reset(longSilence)
		return
	}
	now := time.Now()
	since := func(t time.Time) string { return " for " + plaintext.Duration(now.Sub(t).Seconds()) }
	var steps, details []string
	for _, step := range c.activity.steps {
		steps = append(steps, inVariant(title(step.name, step.cluster), step.variant)+since(step.started))
		if step.text != "" {
			details = append(details, step.text)
		}
	}
	tests := c.activity.specs
	for _, test := range tests[:min(len(tests), shownTests)] {
		details = append(details, "running: "+c.places.name(test)+since(test.Started))
	}
	if more := len(tests) - shownTests; more > 0 {
		details = append(details, fmt.Sprintf("running: %d more tests", more))
	}
	for _, cluster := range slices.Sorted(maps.Keys(c.awaited)) {
		for _, line := range c.awaited[cluster] {
			details = append(details, "cluster "+cluster+" waits for "+line)
		}
	}
	lines := c.style.entry(c.style.mark(events.Running), "still running: "+strings.Join(steps, ", "))
	for _, line := range details {
		lines += c.style.margin() + plaintext.Ends(plaintext.Line(line), maxLine) + "\n"
	}
	c.print(lines, now)
}

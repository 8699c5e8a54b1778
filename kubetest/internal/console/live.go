package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// live returns the lines that show what is running. They are erased by their
// number, so none may wrap and all must fit on the screen.
func (c *Console) live() []string {
	const shownSpecs = 6
	width, height := c.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return nil
	}
	now, a := time.Now(), &c.activity
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spinner := c.style.paint(cyan, string(frames[now.UnixMilli()/frameTime.Milliseconds()%int64(len(frames))]))
	fit := func(text string, indent int) string { return runewidth.Truncate(text, max(1, width-1-indent), "…") }

	var lines []string
	for _, step := range a.steps {
		name := fit(inVariant(title(step.name, step.cluster), step.variant), 2)
		rest := strings.TrimRight("  "+plaintext.Duration(now.Sub(step.started).Seconds())+"  "+plaintext.Line(step.text), " ")
		if used := 2 + runewidth.StringWidth(name); used+4 < width {
			name += c.style.paint(faint, fit(rest, used))
		}
		lines = append(lines, spinner+" "+name)
		for _, p := range step.bars {
			lines = append(lines, fit("    "+bar(p)+" "+progressText(p), 0))
		}
	}
	if len(a.steps) > 0 && (len(a.specs) > 0 || a.done > 0 && a.done < len(a.planned)) {
		lines = append(lines, fit("    "+bar(events.Progress{Done: int64(a.done), Total: int64(len(a.planned))})+" "+a.tally(), 0))
		for _, spec := range a.specs[:min(len(a.specs), shownSpecs)] {
			line := fmt.Sprintf("    %6s  %s", plaintext.Duration(now.Sub(spec.Started).Seconds()), plaintext.Line(spec.Name))
			lines = append(lines, c.style.paint(faint, fit(line, 0)))
		}
		if more := len(a.specs) - shownSpecs; more > 0 {
			lines = append(lines, c.style.paint(faint, fit(fmt.Sprintf("            and %d more", more), 0)))
		}
	}
	return lines[:min(len(lines), max(1, height-2))]
}

func bar(p events.Progress) string {
	const cells = 20
	full := int(min(cells, max(0, p.Done*cells/max(1, p.Total))))
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}

// Package console shows a run to a person: live on a terminal, as plain lines elsewhere.
package console

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// Options say what the output can show.
type Options struct {
	Terminal bool // redraw what is running, in place
	Color    bool
	Verbose  bool // a line for every spec, and Stream is shown
	// Width overrides the terminal's own, which is otherwise followed as it changes.
	Width int
}

// Detect returns the options that suit stderr, given the environment's TERM, CI, NO_COLOR and FORCE_COLOR.
func Detect(stderr io.Writer, getenv func(string) string) Options {
	file, ok := stderr.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && getenv("TERM") != "dumb"
	set := func(name string) bool { return !slices.Contains([]string{"", "0", "false"}, getenv(name)) }
	return Options{Terminal: terminal && !set("CI"), Color: (terminal || set("FORCE_COLOR")) && getenv("NO_COLOR") == ""}
}

const (
	// liveFailures is how many failures are explained as they happen; the rest get a line each.
	liveFailures = 20
	// liveWaiting is how many waiting containers are named as they appear.
	liveWaiting = 5
	// heartbeat is the least time between two lines of progress off a terminal.
	heartbeat = 15 * time.Second
)

// Console is an events.Sink. Only Stream and Close ever wait for the output, and not for long.
type Console struct {
	options Options
	style   style
	out     io.Writer
	screen  *screen

	mu       sync.Mutex
	activity activity
	places   places
	failures int
	waiting  []events.Container
	latest   events.Test // the last failure
	lastLine time.Time
	silence  *time.Timer
	awaited  map[string][]string // what each cluster is waiting for
	streams  []*stream
	over     bool // the summary is out
}

// New returns a console that writes to stderr until Close.
func New(stderr io.Writer, options Options) *Console {
	c := &Console{options: options, style: style{color: options.Color, symbols: options.Terminal}, out: stderr}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silence, c.awaited = time.AfterFunc(longSilence, c.breakSilence), map[string][]string{}
	if options.Terminal {
		c.screen = newScreen(stderr, c.live)
	} else {
		c.screen = newScreen(stderr, nil)
	}
	return c
}

// Emit shows e.
func (c *Console) Emit(e events.Event) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines string
	switch {
	case e.Plan != nil:
		c.activity.plan(e.Plan.Specs)
		c.places.add(e.Plan.Specs)
	case e.Simulation != nil:
		lines = c.simulation(*e.Simulation)
	case e.Waiting != nil:
		c.awaited[e.Waiting.Cluster] = e.Waiting.Lines
	case e.Step != nil:
		lines = c.step(*e.Step, e.Time)
	case e.Spec != nil:
		lines = c.spec(*e.Spec, e.Time)
	case e.Progress != nil:
		c.activity.progress(*e.Progress)
		if !c.options.Terminal && e.Time.Sub(c.lastLine) >= heartbeat {
			lines = c.style.entry(c.style.mark(events.Running), title(e.Progress.Step, e.Progress.Cluster)+": "+progressText(*e.Progress))
		}
	case e.Problem != nil:
		lines = c.style.paragraph(c.style.mark(events.Failed), e.Problem.Text())
	case e.Notice != "":
		lines = c.style.paragraph(c.style.note(), e.Notice)
	}
	if lines != "" {
		c.print(lines, e.Time)
	}
}

func (c *Console) print(lines string, at time.Time) {
	c.lastLine = at
	c.silence.Reset(longSilence)
	if !c.options.Terminal {
		lines = at.Format(time.TimeOnly) + " " + lines
	}
	c.screen.print(lines, queueLimit)
}

func (c *Console) step(step events.Step, at time.Time) string {
	name, mark := stepTitle(step), c.style.mark(step.Status)
	if step.Status == events.Running {
		c.activity.begin(step, at)
		if c.options.Terminal {
			return ""
		}
		return c.style.entry(mark, name)
	}
	took := c.activity.end(step, at)
	switch step.Status {
	case events.Skipped:
		return c.style.entry(mark, name+c.style.aside(plaintext.Line(step.Message)))
	case events.Failed:
		if repeats(step, c.latest) {
			return ""
		}
		lines := c.style.entry(mark, name+c.style.aside(plaintext.Duration(took))) + c.style.quote(step.Message, 4)
		if c.latest.Step != step.Name { // else a test's failure had the reminder
			lines += c.reminder()
		}
		return lines
	}
	return c.style.entry(mark, name+c.style.aside(plaintext.Duration(took)))
}

func (c *Console) spec(spec events.Test, at time.Time) string {
	if news := c.activity.spec(spec, at); !news {
		return ""
	}
	line := c.style.entry(c.style.mark(spec.Status), c.style.specTitle(c.places, spec))
	switch {
	case spec.Status == events.Failed || spec.Status == events.Flaky:
		c.latest = spec
		if c.failures++; c.failures > liveFailures {
			return line
		}
		return line + c.style.quote(spec.Message, 4) + c.reminder()
	case c.options.Verbose && spec.Status != events.Running:
		return line
	case !c.options.Terminal && at.Sub(c.lastLine) >= heartbeat:
		return c.style.entry(c.style.mark(events.Running), c.activity.tally())
	}
	return ""
}

// simulation says at once that a container waits, since a test may now wait for it until its time is up.
func (c *Console) simulation(s events.Simulation) (lines string) {
	c.waiting = s.StillWaiting(c.waiting)
	for _, container := range s.Waiting {
		switch c.waiting = append(c.waiting, container); {
		case len(c.waiting) <= liveWaiting:
			lines += c.style.paragraph(c.style.note(), "pod "+container.String())
		case len(c.waiting) == liveWaiting+1:
			lines += c.style.entry(c.style.note(), "more containers wait on hollow nodes; the report lists them")
		}
	}
	return lines
}

// reminder follows a failure that a waiting container may have caused.
func (c *Console) reminder() string {
	if len(c.waiting) == 0 {
		return ""
	}
	last := c.waiting[len(c.waiting)-1]
	text := fmt.Sprintf("container %s of pod %s", last.Name, last.Pod)
	if more := len(c.waiting) - 1; more > 0 {
		text += fmt.Sprintf(", and %d more", more)
	}
	text = "hollow nodes cannot run " + plaintext.Line(text) + "; use --pull, --simulate, --image or --deployment=kind"
	return c.style.entry("  "+c.style.paint(yellow, "note:"), text)
}

// Close ends the output, and gives up on a reader that does not take it.
func (c *Console) Close() error {
	c.end()
	c.screen.close()
	return nil
}

// end stops all that the console shows of its own accord.
func (c *Console) end() {
	c.flushStreams()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.over = true
	c.silence.Stop()
}

// size returns the room that live lines have.
func (c *Console) size() (width, height int) {
	if file, ok := c.out.(*os.File); ok {
		width, height, _ = term.GetSize(int(file.Fd()))
	}
	return cmp.Or(c.options.Width, width, 80), cmp.Or(height, 24)
}

func title(step, cluster string) string {
	return plaintext.Line(strings.TrimSpace(step + " " + cluster))
}

func progressText(p events.Progress) string {
	if p.Total <= 0 {
		return plaintext.Line(p.Text)
	}
	return fmt.Sprintf("%s %.1f/%.1f MiB", plaintext.Line(p.Text), float64(p.Done)/(1<<20), float64(p.Total)/(1<<20))
}

package rundir

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// Limits on the text in events, in bytes. The logs have all of it.
const (
	maxMessage = 16 << 10
	maxOutput  = 32 << 10
	maxLogTail = 4 << 10
	// Once specs have used up textBudget, each further one gets leanText for its message and for its output.
	textBudget = 8 << 20
	leanText   = 512
	// maxScanned is how much of a text is redacted, far more than is kept of it.
	maxScanned = 1 << 20
)

// scrubber makes events fit to store: redacted, and of bounded size.
type scrubber struct {
	*Redactor
	spent int
}

// event returns a scrubbed copy of e; what e points to belongs to the sender.
func (s *scrubber) event(e events.Event) events.Event {
	e.Notice = s.message(e.Notice)
	e.Run = edit(e.Run, func(r *events.Run) { r.Args, r.Rerun = s.command(r.Args), s.command(r.Rerun) })
	e.Step = edit(e.Step, func(step *events.Step) {
		step.Name, step.Message = s.name(step.Name), s.message(step.Message)
		step.Evidence = edit(step.Evidence, s.evidence)
	})
	e.Evidence = edit(e.Evidence, s.evidence)
	e.Simulation = edit(e.Simulation, func(sim *events.Simulation) {
		sim.Simulated, sim.Waiting, sim.Started = s.containers(sim.Simulated), s.containers(sim.Waiting), s.containers(sim.Started)
		sim.Tests = each(sim.Tests, s.key)
	})
	e.Waiting = edit(e.Waiting, func(w *events.Waiting) { w.Lines = each(w.Lines, s.message) })
	e.Images = each(e.Images, func(image events.Image) events.Image {
		image.Name = s.name(image.Name)
		return image
	})
	e.Spec = edit(e.Spec, s.spec)
	e.Problem = edit(e.Problem, func(p *events.Problem) { p.Message = s.message(p.Message) })
	e.Progress = edit(e.Progress, func(p *events.Progress) { p.Step, p.Text = s.name(p.Step), s.message(p.Text) })
	e.Cluster = edit(e.Cluster, func(c *events.Cluster) {
		c.Simulated = each(c.Simulated, s.String)
		c.Kept = edit(c.Kept, func(k *events.Kept) { k.Remove, k.Rerun = s.name(k.Remove), s.command(k.Rerun) })
	})
	e.Plan = edit(e.Plan, func(p *events.Plan) {
		p.Suite, p.Specs = s.name(p.Suite), slices.Clone(p.Specs)
		for i := range p.Specs {
			s.spec(&p.Specs[i])
		}
	})
	if e.Metadata != nil {
		metadata := make(map[string]string, len(e.Metadata))
		for key, value := range e.Metadata {
			metadata[s.name(key)] = s.message(value)
		}
		e.Metadata = metadata
	}
	return e
}

func (s *scrubber) spec(spec *events.Test) {
	key := s.key(spec.Key())
	spec.ID, spec.Step, spec.Package, spec.Parent = key.ID, key.Step, key.Package, s.id(spec.Parent)
	spec.Name, spec.Suite, spec.Rerun = s.name(spec.Name), s.name(spec.Suite), s.command(spec.Rerun)
	spec.Location, spec.Labels = s.name(spec.Location), each(spec.Labels, s.name)
	spec.Commands = edit(spec.Commands, func(c *events.Commands) { c.Anywhere, c.Kept = s.command(c.Anywhere), s.command(c.Kept) })
	spec.Evidence = edit(spec.Evidence, s.evidence)
	spec.Message, spec.Output = s.failure(spec.Message, spec.Output)
	spec.Tries = each(spec.Tries, func(try events.Try) events.Try {
		try.Location, try.Seconds = s.name(try.Location), finite(try.Seconds)
		try.Message, try.Output = s.failure(try.Message, try.Output)
		return try
	})

	spec.Seconds = finite(spec.Seconds)
	spec.Measurements = slices.Clone(spec.Measurements)
	for i, m := range spec.Measurements {
		spec.Measurements[i] = events.Measurement{Name: s.name(m.Name), Unit: s.name(m.Unit), Value: m.Value, Limit: finite(m.Limit)}
	}
	spec.Measurements = slices.DeleteFunc(spec.Measurements, func(m events.Measurement) bool { return finite(m.Value) != m.Value })
}

// failure scrubs a test's message and output, and charges them to the budget.
func (s *scrubber) failure(message, output string) (string, string) {
	message, output = s.message(message), plaintext.Tail(s.String(plaintext.Tail(output, maxScanned)), maxOutput)
	if s.spent > textBudget {
		message, output = plaintext.Ends(message, leanText), plaintext.Tail(output, leanText)
	}
	s.spent += len(message) + len(output)
	return message, output
}

func (s *scrubber) message(text string) string {
	return plaintext.Ends(s.String(plaintext.Ends(text, maxScanned)), maxMessage)
}

// name is message for what identifies a test or a step, and must still do so afterwards.
func (s *scrubber) name(text string) string {
	return plaintext.Ends(s.secrets.Name(text), maxMessage)
}

// id keeps an ID unique.
func (s *scrubber) id(id string) string {
	if s.name(id) != id {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))[:16]
	}
	return id
}

func (s *scrubber) key(key events.Key) events.Key {
	return events.Key{Variant: key.Variant, Step: s.name(key.Step), Package: s.name(key.Package), ID: s.id(key.ID)}
}

// command leaves the arguments that name tests and files as names, so that it can still be run.
func (s *scrubber) command(args []string) []string {
	return each(args, func(arg string) string {
		switch flag, _, _ := strings.Cut(arg, "="); flag {
		case "--suite", "--focus", "--skip", "--label-filter", "--tags", "--apply", "--config", "--test-cmd", "--cluster", "--image",
			"--addons":
			return s.name(arg)
		}
		return s.String(arg)
	})
}

func (s *scrubber) evidence(e *events.Evidence) {
	e.Test, e.Step = edit(e.Test, func(key *events.Key) { *key = s.key(*key) }), s.name(e.Step)
	e.Warnings = each(e.Warnings, func(w events.Warning) events.Warning {
		w.Object, w.Reason, w.Message = s.name(w.Object), s.name(w.Reason), s.message(w.Message)
		return w
	})
	e.Pods, e.LeftOut = each(e.Pods, s.pod), each(e.LeftOut, s.name)
	e.Logs = each(e.Logs, func(l events.LogTail) events.LogTail {
		l.Pod, l.Container, l.Text = s.name(l.Pod), s.name(l.Container), plaintext.Tail(s.String(l.Text), maxLogTail)
		return l
	})
}

func (s *scrubber) pod(p events.UnreadyPod) events.UnreadyPod {
	return events.UnreadyPod{Pod: s.name(p.Pod), Reason: s.name(p.Reason), Message: s.message(p.Message)}
}

func (s *scrubber) containers(all []events.Container) []events.Container {
	return each(all, func(c events.Container) events.Container {
		c.Pod, c.Name, c.Message = s.name(c.Pod), s.name(c.Name), s.message(c.Message)
		return c
	})
}

// each returns a changed copy of items.
func each[T any](items []T, change func(T) T) []T {
	items = slices.Clone(items)
	for i, item := range items {
		items[i] = change(item)
	}
	return items
}

// finite replaces the numbers that JSON cannot hold with 0.
func finite(x float64) float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 0
	}
	return x
}

// edit returns a changed copy of *p, or nil for nil.
func edit[T any](p *T, change func(*T)) *T {
	if p == nil {
		return nil
	}
	changed := *p
	change(&changed)
	return &changed
}

package artifacts

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// Limits on the text in events, in bytes. The logs have all of it.
const (
	maxMessage = 16 << 10
	maxOutput  = 32 << 10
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
	e.Run = edit(e.Run, func(r *events.Run) { r.Args, r.Rerun = s.each(r.Args), s.each(r.Rerun) })
	e.Step = edit(e.Step, func(step *events.Step) { step.Name, step.Message = s.message(step.Name), s.message(step.Message) })
	e.Spec = edit(e.Spec, s.spec)
	e.Problem = edit(e.Problem, func(p *events.Problem) { p.Message = s.message(p.Message) })
	e.Progress = edit(e.Progress, func(p *events.Progress) { p.Step, p.Text = s.message(p.Step), s.message(p.Text) })
	e.Cluster = edit(e.Cluster, func(c *events.Cluster) {
		c.Simulated = s.each(c.Simulated)
		c.Kept = edit(c.Kept, func(k *events.Kept) { k.Remove = s.String(k.Remove) })
	})
	e.Plan = edit(e.Plan, func(p *events.Plan) {
		p.Suite, p.Specs = s.message(p.Suite), slices.Clone(p.Specs)
		for i := range p.Specs {
			s.spec(&p.Specs[i])
		}
	})
	if e.Metadata != nil {
		metadata := make(map[string]string, len(e.Metadata))
		for key, value := range e.Metadata {
			metadata[s.message(key)] = s.message(value)
		}
		e.Metadata = metadata
	}
	return e
}

func (s *scrubber) spec(spec *events.Test) {
	if s.message(spec.ID) != spec.ID { // it must stay unique
		spec.ID = fmt.Sprintf("%x", sha256.Sum256([]byte(spec.ID)))[:16]
	}
	spec.Name, spec.Location, spec.Labels = s.message(spec.Name), s.message(spec.Location), s.each(spec.Labels)
	spec.Message = s.message(spec.Message)
	spec.Output = plaintext.Tail(s.String(plaintext.Tail(spec.Output, maxScanned)), maxOutput)
	if s.spent > textBudget {
		spec.Message, spec.Output = plaintext.Ends(spec.Message, leanText), plaintext.Tail(spec.Output, leanText)
	}
	s.spent += len(spec.Message) + len(spec.Output)

	spec.Seconds = finite(spec.Seconds)
	spec.Measurements = slices.Clone(spec.Measurements)
	for i, m := range spec.Measurements {
		spec.Measurements[i] = events.Measurement{Name: s.message(m.Name), Unit: s.message(m.Unit), Value: m.Value, Limit: finite(m.Limit)}
	}
	spec.Measurements = slices.DeleteFunc(spec.Measurements, func(m events.Measurement) bool { return finite(m.Value) != m.Value })
}

func (s *scrubber) message(text string) string {
	return plaintext.Ends(s.String(plaintext.Ends(text, maxScanned)), maxMessage)
}

func (s *scrubber) each(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = s.String(text)
	}
	return texts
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

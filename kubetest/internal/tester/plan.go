package tester

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
)

// Plan is the specs that a run must account for.
type Plan struct {
	events.Plan
	// Notices are lines that the user should see.
	Notices []string

	listing   *listing
	selection Selection
	units     []spread.Unit
	// whole says that the selection's filters pick exactly the plan.
	whole bool
	// startMillis is what starting the suite costs, if the units' times are known well enough to weigh it.
	startMillis int64
}

// Plan lists the suite, without a cluster, and returns the shard's part of the selection.
func (s *Suite) Plan(ctx context.Context, selection Selection, shard Shard, timings Timings) (*Plan, error) {
	selection = selection.within(s.source)
	problems := selection.Check()
	if slices.ContainsFunc(problems, func(err error) bool { return !errors.Is(err, ErrMisread) }) {
		return nil, errors.Join(problems...)
	}
	filters := selection.flags()
	if len(problems) > 0 || len(selection.Names) > 0 && len(filters) == 0 {
		// A suite that gets no filter may apply one of its own, as upstream's does.
		filters = []string{"--ginkgo.focus=."}
	}
	began := time.Now()
	l, err := s.list(ctx, filters)
	if err != nil {
		return nil, err
	}
	listing := time.Since(began)
	plan, err := l.plan(selection, shard, timings)
	if err == nil && !slices.ContainsFunc(plan.Specs, func(spec events.Test) bool { _, known := timings[spec.Name]; return !known }) {
		plan.startMillis = 1 + listing.Milliseconds()
	}
	return plan, err
}

func (l *listing) plan(selection Selection, shard Shard, timings Timings) (*Plan, error) {
	if l.report.Focused {
		return nil, l.focusedError()
	}
	p := &Plan{
		Plan:    events.Plan{Suite: l.report.Description, Specs: []events.Test{}},
		listing: l, selection: selection, whole: len(selection.Names) == 0 && shard.Count <= 1,
	}
	if err := l.review(selection); err != nil {
		return nil, err
	}
	if len(selection.Names) > 0 {
		if err := p.narrow(); err != nil {
			return nil, err
		}
	}
	if p.units = l.units(timings); len(p.units) == 0 {
		return nil, l.emptyError(selection)
	}
	p.Notices = append(p.Notices, l.doubts(selection)...)
	if shard.Count > 0 {
		p.cut(shard, len(timings) > 0)
	}
	for _, i := range specsOf(p.units) {
		spec := l.specs[i]
		labels := append([]string{}, l.report.Labels...)
		labels = append(slices.DeleteFunc(labels, func(label string) bool { return slices.Contains(spec.labels, label) }), spec.labels...)
		p.Specs = append(p.Specs, events.Test{ID: spec.id, Name: spec.name, Labels: labels, Location: spec.location.String()})
	}
	return p, nil
}

// narrow deselects the specs that the selection does not name.
func (p *Plan) narrow() error {
	wanted, err := p.listing.resolve(p.selection.Names)
	if err != nil {
		return err
	}
	reached := map[string]bool{}
	for i := range p.listing.specs {
		spec := &p.listing.specs[i]
		if spec.selected = spec.selected && wanted[spec.name]; spec.selected {
			reached[spec.name] = true
		}
	}
	if left := len(wanted) - len(reached); left > 0 {
		p.Notices = append(p.Notices, fmt.Sprintf("%d of the %s given will not run: pending, or left out by a filter", left, count(len(wanted), "name")))
	}
	return nil
}

// cut keeps one shard. The digest covers the whole division, so that shards
// made from other specs or other timings are not merged by mistake.
func (p *Plan) cut(shard Shard, timed bool) {
	work := spread.BySpecs
	if timed {
		work = spread.ByTime
	}
	shards := spread.Shards(p.units, shard.Count, work)
	digest, total := sha256.New(), 0
	fmt.Fprintf(digest, "%q %d\n", p.Suite, shard.Count)
	for n, units := range shards {
		for _, i := range specsOf(units) {
			fmt.Fprintln(digest, n, p.listing.specs[i].id)
			total++
		}
	}
	p.Shard = &events.Shard{Index: shard.Index, Count: shard.Count, Total: total, Digest: fmt.Sprintf("%x", digest.Sum(nil)[:16])}
	if len(shards) < shard.Count && len(shards) < total {
		p.Notices = append(p.Notices, fmt.Sprintf("the %d specs fill only %s: %s", total, count(len(shards), "shard"), p.listing.whyWhole()))
	}
	if p.units = nil; shard.Index <= len(shards) {
		p.units = shards[shard.Index-1]
	}
}

// specsOf returns the indexes of the units' specs, in the listing's order.
func specsOf(units []spread.Unit) []int {
	var specs []int
	for _, unit := range units {
		specs = append(specs, unit.Specs...)
	}
	slices.Sort(specs)
	return specs
}

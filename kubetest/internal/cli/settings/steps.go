package settings

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

const mostSteps = 1000

// field is one key of a step.
type field struct {
	key, help string
	value     any // a pointer to where its value goes
}

// fieldsOf returns the keys of a step's action, then those that every step has.
func fieldsOf(step *job.Step) (fields []field) {
	for _, part := range []reflect.Value{reflect.ValueOf(step.Action).Elem(), reflect.ValueOf(step).Elem()} {
		for f, value := range part.Fields() {
			if key, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" && key != "-" {
				fields = append(fields, field{key, f.Tag.Get("help"), value.Addr().Interface()})
			}
		}
	}
	return fields
}

func (p *parser) steps(n *yaml.Node) (all []job.Step) {
	switch {
	case isNull(n):
	case n.Kind != yaml.SequenceNode:
		p.fail(n, `steps is a list; begin each step with "- "`)
	case len(n.Content) > mostSteps:
		p.fail(n, "there are over %d steps; put some in a script", mostSteps)
	default:
		for _, item := range n.Content {
			if step, ok := p.step(item); ok {
				all = append(all, step)
			}
		}
	}
	return all
}

func (p *parser) step(n *yaml.Node) (step job.Step, ok bool) {
	before, entries := len(p.problems), p.entries(n)
	var kinds, found, known []string
	for _, kind := range steps.Kinds() {
		kinds = append(kinds, kind.Key)
		for _, f := range fieldsOf(&job.Step{Action: kind.New()}) {
			known = append(known, f.key)
		}
		if slices.ContainsFunc(entries, func(e entry) bool { return e.key.Value == kind.Key }) {
			found, step.Action = append(found, kind.Key), kind.New()
		}
	}
	for _, e := range entries {
		if !slices.Contains(known, e.key.Value) {
			p.fail(e.key, "unknown key %.80q in a step%s", e.key.Value, suggest.Hint(e.key.Value, known))
		}
	}
	switch {
	case len(p.problems) > before:
		return step, false
	case len(found) == 0:
		p.fail(n, "a step needs one of the keys %s", strings.Join(kinds, ", "))
		return step, false
	case len(found) > 1:
		p.fail(n, `one step has both %s and %s; begin the second with "- "`, found[0], found[1])
		return step, false
	}
	fields := fieldsOf(&step)
	for _, e := range entries {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.key == e.key.Value }); i >= 0 {
			p.fill(fields[i], e.value)
		} else {
			p.fail(e.key, "a step with %s takes no %s", found[0], e.key.Value)
		}
	}
	step.Origin = p.origin(n)
	return step, true
}

func (p *parser) fill(f field, n *yaml.Node) {
	var err error
	switch to := f.value.(type) {
	case *string:
		*to = p.text(f.key, n)
	case *[]string:
		*to = p.list(f.key, n)
	case *steps.Command:
		if *to = p.list(f.key, n); len(*to) == 0 {
			p.fail(n, "%s is empty; give a program, or a list of it and its arguments", f.key)
		}
	case *job.Env:
		if n.Kind == yaml.MappingNode {
			*to = p.pairs(n)
		} else {
			*to = p.list(f.key, n)
		}
		err = to.Check()
	case *time.Duration:
		if *to, err = time.ParseDuration(p.text(f.key, n)); *to < 0 {
			p.fail(n, "%s cannot be negative", f.key)
		}
	default:
		err = n.Decode(to)
	}
	if err != nil {
		p.fail(n, "%s: %v", f.key, err)
	}
}

// SetUp is the part of a file that says how a cluster is set up.
type SetUp struct {
	Env      []string `yaml:"env,omitempty"`
	Images   []string `yaml:"images,omitempty"`
	Registry string   `yaml:"image-registry,omitempty"`
	Steps    []Step   `yaml:"steps,omitempty"`
}

// Step is a step as Parse reads it.
type Step job.Step

// MarshalYAML writes the keys of the step and of its action as one mapping.
func (s Step) MarshalYAML() (any, error) {
	var action, common yaml.Node
	if err := action.Encode(s.Action); err != nil {
		return nil, err
	}
	err := common.Encode(job.Step(s))
	action.Content = append(action.Content, common.Content...)
	return &action, err
}

package config

import (
	"cmp"
	"errors"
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

// Steps are what a job does on its cluster, in order.
type Steps []job.Step

// Divide returns the steps before the first test, and the rest.
func (all Steps) Divide() (setUp, rest []job.Step) {
	first := slices.IndexFunc(all, func(s job.Step) bool { return s.Action.IsTest() })
	if first < 0 {
		first = len(all)
	}
	return slices.Clone(all[:first]), slices.Clone(all[first:])
}

// MarshalYAML writes the keys of each step and of its action as one mapping.
func (all Steps) MarshalYAML() (any, error) {
	nodes := make([]yaml.Node, len(all))
	for i, step := range all {
		var common yaml.Node
		if err := errors.Join(nodes[i].Encode(step.Action), common.Encode(step)); err != nil {
			return nil, err
		}
		nodes[i].Content = append(nodes[i].Content, common.Content...)
	}
	return nodes, nil
}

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

func (p *parser) steps(n *yaml.Node) (all Steps) {
	switch {
	case isNull(n):
	case n.Kind != yaml.SequenceNode:
		p.fail(n, `steps is a list; begin each step with "- "`)
	case len(n.Content) > mostSteps:
		p.fail(n, "there are over %d steps; put some in a script", mostSteps)
	default:
		for _, one := range n.Content {
			if step, ok := p.step(one); ok {
				all = append(all, step)
			}
		}
	}
	return all
}

func (p *parser) step(n *yaml.Node) (step job.Step, ok bool) {
	before, entries := len(p.problems), p.items(n)
	var kinds, found, known []string
	for _, kind := range steps.Kinds() {
		kinds = append(kinds, kind.Key)
		for _, f := range fieldsOf(&job.Step{Action: kind.New()}) {
			known = append(known, f.key)
		}
		if slices.ContainsFunc(entries, func(e item) bool { return e.key.Value == kind.Key }) {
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
	step.Origin, step.Dir = p.origin(n), ExpandHome(Under(p.dir, cmp.Or(step.Dir, ".")))
	return step, true
}

func (p *parser) fill(f field, n *yaml.Node) {
	var err error
	switch to := f.value.(type) {
	case *string:
		*to = p.text(f.key, n)
	case *[]string:
		*to = p.list(f.key, n)
	case *steps.Paths:
		*to = append(steps.Paths{}, p.list(f.key, n)...)
		if isNull(n) {
			p.fail(n, "%s is blank; list what the step reads, or write [] if it reads nothing", f.key)
		}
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

// TestCmdOrigin is the Origin of the step that --test-cmd makes.
const TestCmdOrigin = "--test-cmd"

package deployers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/internal/suggest"
)

// ReasonNotSimulated is why a container waits that hollow nodes neither run nor
// simulate. The message beside it names the container and the remedies.
const ReasonNotSimulated = "NotSimulated"

// Simulator is a deployer whose nodes are hollow.
type Simulator interface {
	// Simulate replaces the cluster's simulation. It returns when the containers that wait
	// have been considered again. Those that run keep their behaviour until they end.
	Simulate(ctx context.Context, ref Ref, simulation Simulation) error
}

// Simulation says how the containers behave that hollow nodes cannot run.
// In YAML it is true, false or a list of rules.
type Simulation struct {
	// Rules are tried in order, and the first that matches a container wins.
	Rules []SimulationRule `json:"rules,omitempty"`
	// All simulates every container that no rule matches.
	All bool `json:"all,omitempty"`
}

// SimulationRule gives a behaviour to the containers that match all of its selectors. In a
// pattern, * stands for any text. A rule that sets no behaviour gives the default one:
// a container that should run for ever becomes Ready, and any other exits 0.
type SimulationRule struct {
	// Image is a pattern for the image, with or without its registry, path and tag.
	Image string `json:"image,omitempty" yaml:"image,omitempty"`
	// Container is a pattern for the container's name.
	Container string `json:"container,omitempty" yaml:"container,omitempty"`
	// Command is a pattern for the container's command and arguments, joined by spaces.
	Command string `json:"command,omitempty" yaml:"command,omitempty"`
	// Namespace is a pattern for the pod's namespace.
	Namespace string `json:"namespace,omitempty" yaml:"namespace,omitempty"`
	// Labels holds a pattern for each label that the pod must have.
	Labels map[string]string `json:"labels,omitempty" yaml:"labels,omitempty"`

	// Exit makes the container end with this code.
	Exit *int32 `json:"exit,omitempty" yaml:"exit,omitempty"`
	// After makes the container end after this long.
	After time.Duration `json:"after,omitempty" yaml:"after,omitempty"`
	// Reason, such as OOMKilled, replaces the reason that is reported with Exit.
	Reason string `json:"reason,omitempty" yaml:"reason,omitempty"`
	// Forever makes the container run until it is stopped, whatever its pod's restart policy.
	Forever bool `json:"forever,omitempty" yaml:"forever,omitempty"`
	// ReadyAfter is how long the container takes to become Ready.
	ReadyAfter time.Duration `json:"ready-after,omitempty" yaml:"ready-after,omitempty"`
	// Unready keeps the container from ever becoming Ready.
	Unready bool `json:"unready,omitempty" yaml:"unready,omitempty"`
	// StopAfter is how long the container takes to end after SIGTERM.
	StopAfter time.Duration `json:"stop-after,omitempty" yaml:"stop-after,omitempty"`
	// Waiting keeps the container from starting, with this reason, such as ImagePullBackOff.
	Waiting string `json:"waiting,omitempty" yaml:"waiting,omitempty"`
}

// IsZero reports whether the simulation declares nothing.
func (s Simulation) IsZero() bool { return !s.All && len(s.Rules) == 0 }

// Or returns s, with fallback for the containers that the rules of s do not match.
func (s Simulation) Or(fallback Simulation) Simulation {
	return Simulation{Rules: slices.Concat(s.Rules, fallback.Rules), All: s.All || fallback.All}
}

// UnmarshalYAML refuses unknown keys and invalid rules. Its errors name the line.
func (s *Simulation) UnmarshalYAML(node *yaml.Node) error {
	*s = Simulation{}
	if node.Kind == yaml.SequenceNode {
		return node.Decode(&s.Rules)
	}
	if node.Kind != yaml.ScalarNode || node.Decode(&s.All) != nil {
		return fmt.Errorf("line %d: simulate must be true, false or a list of rules such as [{image: 'postgres:*', ready-after: 2s}]",
			node.Line)
	}
	return nil
}

// MarshalYAML writes All, if there are rules too, as a last rule that matches everything.
func (s Simulation) MarshalYAML() (any, error) {
	switch {
	case len(s.Rules) == 0:
		return s.All, nil
	case s.All:
		return append(slices.Clone(s.Rules), SimulationRule{Image: "*"}), nil
	}
	return s.Rules, nil
}

// UnmarshalYAML refuses unknown keys and a rule that is not valid.
func (r *SimulationRule) UnmarshalYAML(node *yaml.Node) error {
	var values map[string]yaml.Node
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: a simulate rule must be a mapping such as {image: 'postgres:*', ready-after: 2s}", node.Line)
	}
	if err := node.Decode(&values); err != nil {
		return err
	}
	keys := []string{
		"image", "container", "command", "namespace", "labels",
		"exit", "after", "reason", "forever", "ready-after", "unready", "stop-after", "waiting",
	}
	for key, value := range values {
		if !slices.Contains(keys, key) {
			return fmt.Errorf("line %d: a simulate rule has no key %q%s", value.Line, key, suggest.Hint(key, keys))
		}
		if value.ShortTag() == "!!null" {
			return fmt.Errorf("line %d: the key %s of a simulate rule has no value", value.Line, key)
		}
		if strings.HasSuffix(key, "after") && value.Decode(new(time.Duration)) != nil {
			return fmt.Errorf("line %d: %s must be a duration with a unit, such as 5s", value.Line, key)
		}
	}
	type fields SimulationRule
	if err := node.Decode((*fields)(r)); err != nil {
		return err
	}
	if _, set := values["after"]; set && r.Exit == nil {
		r.Exit = new(int32(0)) // or "after: 0s" would say nothing
	}
	if err := r.Validate(); err != nil {
		return fmt.Errorf("line %d: a simulate rule: %w", node.Line, err)
	}
	return nil
}

// Ends reports whether the rule makes a container end by itself.
func (r SimulationRule) Ends() bool { return r.Exit != nil || r.After != 0 }

// Validate returns an error for a behaviour that is impossible or contradicts itself.
func (r SimulationRule) Validate() error {
	switch {
	case r.Exit != nil && (*r.Exit < 0 || *r.Exit > 255):
		return fmt.Errorf("exit must be from 0 to 255, not %d", *r.Exit)
	case min(r.After, r.ReadyAfter, r.StopAfter) < 0:
		return errors.New("a duration cannot be negative")
	case r.Forever && r.Ends():
		return errors.New("a container that runs forever has no exit or after; remove one of them")
	case r.Unready && r.ReadyAfter != 0:
		return errors.New("a container that is unready has no ready-after; remove one of them")
	case r.Reason != "" && !r.Ends():
		return errors.New("reason says why a container ended, so it needs exit")
	case r.Waiting != "" && (r.Ends() || r.Forever || r.Unready || r.ReadyAfter != 0 || r.StopAfter != 0):
		return errors.New("a container that is waiting never starts, so waiting goes with no other behaviour")
	}
	return nil
}

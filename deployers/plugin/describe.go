package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/signals/proc"
)

const protocol = 1

// description is the answer to "describe".
type description struct {
	Protocol   int      `json:"protocol"`
	Verbs      []string `json:"verbs"`
	Kubeconfig bool     `json:"kubeconfig"`
	Features   []string `json:"features"`
	// Options is nil for a plugin that takes any key.
	Options []option `json:"options"`
}

type option struct {
	Key     string `json:"key"`
	Help    string `json:"help,omitempty"`
	Default string `json:"default,omitempty"`
	// Values, if there are any, are the only ones allowed.
	Values   []string `json:"values,omitempty"`
	Required bool     `json:"required,omitempty"`
	Path     bool     `json:"path,omitempty"`
}

// record is what Up saves before it calls "up". Without one, the cluster is not ours.
type record struct {
	description
	// Resolved holds the options with their defaults, and with paths made absolute.
	Resolved deployers.Options `json:"resolvedOptions"`
}

func recordFile(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "describe.json") }

func readRecord(ref deployers.Ref) (saved record, err error) {
	if ref.StateDir == "" {
		return saved, os.ErrNotExist
	}
	data, err := os.ReadFile(recordFile(ref))
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	return saved, err
}

// describe asks the plugin what it can do, checks the options against that, and saves both.
func (d deployer) describe(ctx context.Context, ref deployers.Ref) (description, error) {
	command := d.command(ref, "describe")
	answer, err := proc.Text(ctx, d.hosted(command))
	if err != nil {
		return description{}, err
	}
	described, err := parse([]byte(answer))
	if err != nil {
		return description{}, fmt.Errorf(`%s printed %.200q: %w; `+
			`want, for example, {"protocol": 1, "verbs": ["up", "down"], "kubeconfig": true}`, command.Name, answer, err)
	}
	resolved, err := described.resolve(ref.Options)
	if err != nil {
		return description{}, events.Classify(events.Usage, err)
	}
	data, err := json.Marshal(record{described, resolved})
	if err != nil {
		return description{}, err
	}
	return described, atomicfile.WriteDurable(recordFile(ref), data, 0o600)
}

func parse(answer []byte) (description, error) {
	described := description{Kubeconfig: true}
	switch err := json.Unmarshal(answer, &described); {
	case err != nil:
		return described, err
	case described.Protocol != protocol:
		return described, fmt.Errorf("this kubetest speaks protocol %d", protocol)
	case !slices.Contains(described.Verbs, "up") || !slices.Contains(described.Verbs, "down"):
		return described, errors.New("the verbs up and down are required")
	}
	return described, nil
}

// resolve checks the user's options against those that the plugin declares, and completes them.
func (d description) resolve(given deployers.Options) (deployers.Options, error) {
	resolved := given.WithDefaults(nil)
	var problems []error
	var keys []string
	for _, o := range d.Options {
		keys = append(keys, o.Key)
		value, set := resolved[o.Key]
		if !set && o.Default != "" {
			value, resolved[o.Key] = o.Default, o.Default
		}
		switch {
		case value == "" && o.Required:
			problems = append(problems, fmt.Errorf("the plugin needs --option %s=VALUE: %s", o.Key, o.Help))
		case value == "":
		case len(o.Values) > 0 && !slices.Contains(o.Values, value):
			problems = append(problems, fmt.Errorf("option %s=%s: %w", o.Key, value, deployers.OneOf(o.Values...)(value)))
		case o.Path:
			absolute, err := filepath.Abs(value)
			resolved[o.Key], problems = absolute, append(problems, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		// The keys of add-ons and timeouts have a dot.
		if d.Options != nil && !slices.Contains(keys, key) && !strings.Contains(key, ".") {
			problems = append(problems, fmt.Errorf("the plugin has no option %q; it has: %s%s",
				key, strings.Join(keys, ", "), suggest.Hint(key, keys)))
		}
	}
	return resolved, errors.Join(problems...)
}

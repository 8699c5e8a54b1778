package runner

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/signals/proc"
)

// Description is a step as --dry-run shows it.
type Description struct {
	Name     string   `json:"name"`
	Cluster  string   `json:"cluster,omitempty"`
	Does     string   `json:"does"`
	Commands []string `json:"commands,omitempty"`
	Env      []string `json:"env,omitempty"` // what the commands get beside the user's environment
}

// Does returns the Describe of a step that a sentence describes.
func Does(format string, args ...any) func() Description {
	return func() Description { return Description{Does: fmt.Sprintf(format, args...)} }
}

// With adds commands, whose Env holds only what they get beside the user's environment.
func (d Description) With(commands ...proc.Command) Description {
	for _, command := range commands {
		line := shellescape.QuoteCommand(append([]string{command.Path}, command.Args...))
		if command.Dir != "" {
			line = "cd " + shellescape.Quote(command.Dir) + " && " + line
		}
		d.Commands = append(d.Commands, line)
		for _, entry := range command.Env {
			name, _, _ := strings.Cut(entry, "=")
			d.Env = append(slices.DeleteFunc(d.Env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") }), entry)
		}
	}
	return d
}

// Describe returns the steps of a run in which nothing fails.
func Describe(stages []Stage) (descriptions []Description) {
	for _, step := range slices.Concat(stages...) {
		if step.Describe != nil {
			d := step.Describe()
			d.Name, d.Cluster = step.Name, step.Cluster
			descriptions = append(descriptions, d)
		}
	}
	return descriptions
}

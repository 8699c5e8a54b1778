package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Variable returns the name of the variable that sets a flag, or "" if none does. Tests
// inherit the environment and KUBETEST_CLUSTER, and a kubetest that they start must
// take neither their cluster nor their phases for its own.
func Variable(flag *pflag.Flag) string {
	if flag.Hidden || slices.Contains([]string{"cluster", "build", "up", "test", "down", "test-cmd", "test-cmd-args", "all"}, flag.Name) {
		return ""
	}
	return "KUBETEST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// Environment returns the settings that variables make.
func Environment(flags []*pflag.Flag, getenv func(string) string) (settings []Setting) {
	for _, flag := range flags {
		variable := Variable(flag)
		if flag.Name == "dump" && getenv(variable) == "" {
			variable = "ARTIFACTS"
		}
		if value := getenv(variable); variable != "" && value != "" {
			settings = append(settings, Setting{Flag: flag.Name, Values: []string{value}, Origin: "$" + variable})
		}
	}
	return settings
}

// Apply sets the flags of set that are still unset. Keyed ones add up, and those already there win.
func Apply(set *pflag.FlagSet, settings []Setting) (problems []error) {
	for _, s := range settings {
		flag := set.Lookup(s.Flag)
		if flag == nil || flag.Changed && !Keyed(s.Flag) {
			continue
		}
		values := s.Values
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = slices.Concat(values, list.GetSlice())
			_ = list.Replace(nil)
			flag.Changed = flag.Changed || len(values) == 0 // an empty list overrides too
		}
		for _, value := range values {
			if err := set.Set(s.Flag, value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", s.Origin, err))
			}
		}
	}
	return problems
}

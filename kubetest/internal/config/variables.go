package config

import (
	"strings"
)

// Variable returns the name of the variable that sets the setting, or "" if none does.
func (e Entry) Variable() string {
	if e.Heading == "" || e.Is(noVariable) {
		return ""
	}
	return "KUBETEST_" + strings.ToUpper(strings.ReplaceAll(e.Flag, "-", "_"))
}

// variables returns the patch that the environment makes.
func (d *Document) variables(getenv func(string) string) *Document {
	patch := d.Blank()
	for _, e := range patch.Entries() {
		for _, name := range []string{e.Variable(), e.Tag.Get("variable")} {
			if name != "" && getenv(name) != "" {
				_ = e.add(getenv(name), Place{Source: FromVariable, Origin: "$" + name}) // Apply reports the fault
				break
			}
		}
	}
	return patch
}

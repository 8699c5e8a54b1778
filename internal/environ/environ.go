// Package environ reads a list of NAME=VALUE entries, of which a later one wins.
package environ

import (
	"slices"
	"strings"
)

// Lookup returns a variable's value, and whether it is set.
func Lookup(env []string, name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable's value, or "".
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}

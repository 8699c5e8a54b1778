// Package variables replaces $(NAME) in what a step is given, and makes the environment of a private home.
package variables

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/internal/environ"
)

// Set holds NAME=VALUE entries, of which the last of a name counts.
type Set []string

// Lookup returns a variable's value.
func (s Set) Lookup(name string) (value string, found bool) { return environ.Lookup(s, name) }

// Get returns a variable's value, or "".
func (s Set) Get(name string) string {
	value, _ := s.Lookup(name)
	return value
}

var reference = regexp.MustCompile(`\$\$\(|\$\([^$()=]+\)`)

// Expand replaces each $(NAME) of the set by its value, which is not looked at again, and $$( by $(.
// Any other $(...) stays as it is, since it may be meant for a shell.
func (s Set) Expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$(" {
			return "$("
		}
		if value, found := s.Lookup(match[2 : len(match)-1]); found {
			return value
		}
		return match
	})
}

// ExpandAll is Expand for each word.
func (s Set) ExpandAll(words []string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = s.Expand(word)
	}
	return words
}

// With returns the set and then the entries of a user's env, whose values may refer to the variables before them.
func (s Set) With(env ...string) Set {
	s = slices.Clone(s)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		s = append(s, name+"="+s.Expand(value))
	}
	return s
}

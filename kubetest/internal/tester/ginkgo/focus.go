package ginkgo

import (
	"regexp"
	"slices"
	"strings"
)

// maxPattern stays below Linux's limit of 128 KiB for one argument.
const maxPattern = 96 << 10

// ExactFocus returns the focus patterns that select these names and no others.
func ExactFocus(description string, names []string) []string {
	// Sorted names under one anchor compile to a trie. A pattern for each
	// would be tried at every position of every name in the suite.
	prefix := "^" + quote(description) + " (?:"
	var patterns, group []string
	size := 0
	flush := func() {
		patterns = append(patterns, prefix+strings.Join(group, "|")+")$")
		group, size = nil, 0
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if size > 0 && size+FocusCost(name) > maxPattern {
			flush()
		}
		group, size = append(group, quote(name)), size+FocusCost(name)
	}
	if size > 0 {
		flush()
	}
	return patterns
}

// FocusCost returns the bytes that a name adds to ExactFocus.
func FocusCost(name string) int { return len(quote(name)) + 1 }

func quote(text string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(text), "\x00", `\x00`)
}

package driver

import (
	"regexp"
	"slices"

	"github.com/onsi/ginkgo/v2/types"
)

// Matcher returns the filter as a function, for tests that have a name and no labels.
func (f Filter) Matcher() (func(name string) bool, error) {
	labels, err := types.ParseLabelFilter(f.Labels)
	if err != nil {
		return nil, err
	}
	var patterns []*regexp.Regexp
	for _, text := range slices.Concat(f.Focus, f.Skip) {
		re, err := regexp.Compile(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, re)
	}
	focus, skip, unlabelled := patterns[:len(f.Focus)], patterns[len(f.Focus):], labels(nil)
	return func(name string) bool {
		matches := func(re *regexp.Regexp) bool { return re.MatchString(name) }
		return unlabelled && (len(focus) == 0 || slices.ContainsFunc(focus, matches)) && !slices.ContainsFunc(skip, matches)
	}, nil
}

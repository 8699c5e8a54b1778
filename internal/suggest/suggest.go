// Package suggest finds the words that a user may have meant.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns up to limit candidates that are close to word, closest first.
func Nearest(word string, candidates []string, limit int) []string {
	type match struct {
		text     string
		distance int
	}
	word = strings.ToLower(word)
	allowed := max(1, (len(word)+1)/3)
	var matches []match
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		longer := len(lower) - len(word)
		switch {
		case len(word) >= 3 && strings.Contains(lower, word):
			matches = append(matches, match{candidate, min(longer, allowed+1)})
		case longer == 0 && sameLetters(word, lower):
			matches = append(matches, match{candidate, 0})
		case longer <= allowed && -longer <= allowed:
			if d := levenshtein.ComputeDistance(word, lower); d <= allowed {
				matches = append(matches, match{candidate, d})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(a.distance-b.distance, len(a.text)-len(b.text), strings.Compare(a.text, b.text))
	})
	var nearest []string
	for _, m := range slices.Compact(matches) {
		if len(nearest) < limit {
			nearest = append(nearest, m.text)
		}
	}
	return nearest
}

// sameLetters catches swapped letters in short words, which edit distance counts twice.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}

// Hint returns a clause to append to an error, or "" when no candidate is close.
func Hint(word string, candidates []string) string {
	nearest := Nearest(word, candidates, 1)
	if len(nearest) == 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest[0])
}

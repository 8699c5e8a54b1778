// Package bisect finds the first release on which something fails.
package bisect

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is what one release has shown.
type Verdict string

// The verdicts. Skip says that the release could not be tried.
const (
	Good Verdict = "good"
	Bad  Verdict = "bad"
	Skip Verdict = "skipped"
)

// Release is one that can be tried. A Slow one is tried only when no other is left.
type Release struct {
	Version string
	Slow    bool
}

// WrongEnd is an end of the range that is not what the user said.
type WrongEnd struct {
	Version string
	Is      Verdict
}

func (w WrongEnd) Error() string {
	if w.Is == Bad {
		return fmt.Sprintf("the tests fail on %s, which was given as good; name an earlier release", w.Version)
	}
	return fmt.Sprintf("the tests pass on %s, which was given as bad; "+
		"name a later release, or give --tries if they fail only at times", w.Version)
}

// Undecided is a search that skipped releases keep from an answer.
type Undecided struct {
	Skipped []string
	// Bad is the earliest release that is known to be, or "" if an end was skipped.
	Bad string
}

func (u Undecided) Error() string {
	skipped := strings.Join(u.Skipped, ", ")
	if u.Bad == "" {
		return "the cluster of " + skipped + " failed, and bisect must check both ends; mend that, or name another release"
	}
	return fmt.Sprintf("the first bad release is %s or one of %s, whose clusters failed", u.Bad, skipped)
}

// Search checks both ends, and returns the first bad release of those between them, oldest first, or else bad.
func Search(good, bad string, between []Release, try func(version string) (Verdict, error)) (string, error) {
	for _, end := range []WrongEnd{{good, Bad}, {bad, Good}} {
		switch verdict, err := try(end.Version); {
		case err != nil:
			return "", err
		case verdict == Skip:
			return "", Undecided{Skipped: []string{end.Version}}
		case verdict == end.Is:
			return "", end
		}
	}
	var skipped []string
	for {
		i := next(between, skipped)
		if i < 0 {
			break
		}
		switch verdict, err := try(between[i].Version); {
		case err != nil:
			return "", err
		case verdict == Good:
			between = between[i+1:]
		case verdict == Bad:
			between, bad = between[:i], between[i].Version
		default:
			skipped = append(skipped, between[i].Version)
		}
	}
	if len(between) == 0 {
		return bad, nil
	}
	undecided := Undecided{Bad: bad}
	for _, r := range between {
		undecided.Skipped = append(undecided.Skipped, r.Version)
	}
	return "", undecided
}

// next returns the index of the release to try, or -1.
func next(releases []Release, skipped []string) int {
	for _, slow := range []bool{false, true} {
		var untried []int
		for i, r := range releases {
			if r.Slow == slow && !slices.Contains(skipped, r.Version) {
				untried = append(untried, i)
			}
		}
		if len(untried) > 0 {
			return untried[len(untried)/2]
		}
	}
	return -1
}

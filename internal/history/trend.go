package history

import (
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
)

// lasting is how many failures in a row are a breakage even of a test that has failed before.
const lasting = 3

// streak is a stretch of failures. Its passes before and after are nil where there was none.
type streak struct {
	first, last, before, after *Run
	length                     int
}

// judge sets all that follows from the test's results.
func (t *Test) judge(runs []Run) {
	var streaks []streak
	var durations []float64
	var passed *Run
	failing := false
	for _, result := range t.Results {
		if !result.ran() {
			continue
		}
		run := &runs[result.Run]
		durations = append(durations, result.Seconds)
		t.Flaky = t.Flaky || result.Status == events.Flaky
		if result.Status != events.Failed {
			if failing {
				streaks[len(streaks)-1].after = run
			}
			passed, failing = run, false
			continue
		}
		if !failing {
			streaks = append(streaks, streak{first: run, before: passed})
		}
		current := &streaks[len(streaks)-1]
		current.last, failing = run, true
		current.length++
	}
	if len(durations) == 0 {
		t.Trend = NeverRan
		return
	}
	slices.Sort(durations)
	t.Seconds = durations[len(durations)/2]

	longest := 0 // of those that have ended
	for _, s := range streaks {
		if s.after != nil {
			t.Flaky = t.Flaky || s.byChance(len(streaks))
			longest = max(longest, s.length)
		}
	}
	switch {
	case failing && (!t.Flaky || streaks[len(streaks)-1].length >= max(lasting, longest+1)):
		t.Trend, t.Since, t.LastPass = Broken, streaks[len(streaks)-1].first, streaks[len(streaks)-1].before
	case t.Flaky:
		t.Trend = Flaky
	case len(streaks) > 0:
		t.Trend = Fixed
	default:
		t.Trend = Passing
	}
}

// byChance reports whether a streak that has ended, one of a test's total, was a flake and not a breakage that was mended.
func (s streak) byChance(total int) bool {
	if total > 1 && s.length < lasting {
		return true
	}
	unchanged := s.last.Commit != "" && s.last.Commit == s.after.Commit
	return s.before != nil && (s.length == 1 || unchanged)
}

package bisect

import (
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"testing"
)

// releases returns 1 to n-1, which lie between the ends 0 and n.
func releases(n int) (between []Release) {
	for i := 1; i < n; i++ {
		between = append(between, Release{Version: strconv.Itoa(i)})
	}
	return between
}

func planted(firstBad int, tried *[]string, broken ...string) func(string) (Verdict, error) {
	return func(version string) (Verdict, error) {
		*tried = append(*tried, version)
		switch n, _ := strconv.Atoi(version); {
		case slices.Contains(broken, version):
			return Skip, nil
		case n >= firstBad:
			return Bad, nil
		}
		return Good, nil
	}
}

func TestEveryPlantedChangeIsFoundInFewTries(t *testing.T) {
	for n := 1; n <= 40; n++ {
		for firstBad := 1; firstBad <= n; firstBad++ {
			var tried []string
			got, err := Search("0", strconv.Itoa(n), releases(n), planted(firstBad, &tried))
			if got != strconv.Itoa(firstBad) || err != nil || len(tried) > 2+bits.Len(uint(n-1)) {
				t.Fatalf("%d of %d: got %q, %v, after %q", firstBad, n, got, err, tried)
			}
		}
	}
}

func TestASkippedReleaseIsNeverTheAnswer(t *testing.T) {
	var tried []string
	if got, err := Search("0", "8", releases(8), planted(7, &tried, "4")); got != "7" || err != nil {
		t.Errorf("a skip away from the change: %q, %v", got, err)
	}
	_, err := Search("0", "8", releases(8), planted(5, &tried, "4", "5"))
	if undecided, ok := errors.AsType[Undecided](err); !ok || undecided.Bad != "6" || !slices.Equal(undecided.Skipped, []string{"4", "5"}) {
		t.Errorf("skips at the change: %v", err)
	}
}

func TestBothEndsAreChecked(t *testing.T) {
	for firstBad, want := range map[int]WrongEnd{0: {"0", Bad}, 9: {"8", Good}} {
		var tried []string
		if _, err := Search("0", "8", releases(8), planted(firstBad, &tried)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestSlowReleasesAreTriedLast(t *testing.T) {
	between := releases(8)
	for i := range between {
		between[i].Slow = i != 1 && i != 5
	}
	var tried []string
	if got, _ := Search("0", "8", between, planted(5, &tried)); got != "5" || !slices.Equal(tried[2:4], []string{"6", "2"}) {
		t.Errorf("got %s after %q", got, tried)
	}
}

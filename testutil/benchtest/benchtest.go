// Package benchtest holds a benchmark to its target. A target is a ratio to a
// peer in the same run, since the speed of a machine drifts.
package benchtest

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
)

// Row is one target. Set AtMost or AtLeast, which bound Ours divided by Theirs.
type Row struct {
	// Work says what was measured, with its unit, such as "seconds to the first pod".
	Work string
	// Peer names what Theirs measured.
	Peer            string
	AtMost, AtLeast float64
	// Ours and Theirs hold a figure for each round. Their medians count.
	Ours, Theirs []float64
}

// Check prints the row as one line that begins "TARGET met" or "TARGET MISSED", and fails the test if it missed.
func Check(t testing.TB, row Row) {
	t.Helper()
	if len(row.Ours) == 0 || len(row.Theirs) == 0 {
		t.Fatalf("%s: nothing was measured", row.Work)
	}
	line, met := row.judge()
	fmt.Println(line)
	if !met {
		t.Errorf("%s missed its target; the rounds gave %.3g against %.3g", row.Work, row.Ours, row.Theirs)
	}
}

func (r Row) judge() (line string, met bool) {
	ours, theirs := median(r.Ours), median(r.Theirs)
	ratio := ours / theirs
	met, target := ratio <= r.AtMost, fmt.Sprint("at most ", r.AtMost)
	if r.AtLeast > 0 {
		met, target = ratio >= r.AtLeast, fmt.Sprint("at least ", r.AtLeast)
	}
	verdict := "MISSED"
	if met {
		verdict = "met   "
	}
	return fmt.Sprintf("TARGET %s %s: %.4g against %.4g for %s; ratio %.2f, target %s (medians of %d)",
		verdict, r.Work, ours, theirs, r.Peer, ratio, target, len(r.Ours)), met
}

// Compare measures both sides in turns, each round in a subtest, so that a change in the machine's
// load meets both. Then it calls Check.
func Compare(t *testing.T, row Row, rounds int, ours, theirs func(*testing.T) float64) {
	t.Helper()
	for range Rounds(rounds) {
		if !t.Run("ours", func(t *testing.T) { row.Ours = append(row.Ours, ours(t)) }) ||
			!t.Run("theirs", func(t *testing.T) { row.Theirs = append(row.Theirs, theirs(t)) }) {
			fmt.Printf("TARGET MISSED %s: a round failed\n", row.Work)
			return
		}
	}
	Check(t, row)
}

// Rounds returns usual, unless KUBETEST_BENCH_ROUNDS gives another number.
func Rounds(usual int) int {
	if n, err := strconv.Atoi(os.Getenv("KUBETEST_BENCH_ROUNDS")); err == nil && n > 0 {
		return n
	}
	return usual
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

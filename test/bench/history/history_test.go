//go:build bench

// Package history measures how the cost of "kubetest history" grows with the number of runs.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/history"
	"github.com/kubetest/kubetest/testutil/benchtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeRun records a run of 1,000 tests, of which one in a hundred fails.
func writeRun(t *testing.T, dir string, n int) {
	tests := make([]events.Test, 1000)
	for i := range tests {
		tests[i] = events.Test{ID: fmt.Sprint(i), Name: fmt.Sprint("TestCheckout/case_", i), Owner: fmt.Sprint("team-", i%20)}
	}
	all := []events.Event{{Run: &events.Run{Schema: events.Schema, ID: fmt.Sprint(n), Tests: true}}, {Plan: &events.Plan{Specs: tests}}}
	for i, test := range tests {
		test.Status, test.Seconds = events.Passed, float64(1+(i+n)%7)
		if (i+n)%100 == 0 {
			test.Status = events.Failed
		}
		all = append(all, events.Event{Spec: &test})
	}
	var lines bytes.Buffer
	for _, e := range append(all, events.Event{End: &events.End{}}) {
		e.Time = time.Unix(int64(1_900_000_000+3600*n), 0)
		must(t, json.NewEncoder(&lines).Encode(e))
	}
	must(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "events.jsonl"), lines.Bytes(), 0o644)))
}

func cpuSeconds(t *testing.T) float64 {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func TestTenTimesTheRunsCostTenTimesAsMuch(t *testing.T) {
	root := t.TempDir()
	for n := range 1000 {
		writeRun(t, filepath.Join(root, fmt.Sprint(n/100), fmt.Sprint(n)), n)
	}
	cost := func(dir string, runs int) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			before := cpuSeconds(t)
			h, err := history.Read(t.Context(), []string{dir}, history.Options{Unreadable: func(err error) { t.Error(err) }})
			must(t, err)
			_, err = h.Page(root)
			must(t, errors.Join(err, h.Print(io.Discard), json.NewEncoder(io.Discard).Encode(h)))
			if len(h.Tests) != 1000 || h.Tests[0].Runs != runs {
				t.Fatalf("%d tests in %d runs", len(h.Tests), h.Tests[0].Runs)
			}
			return cpuSeconds(t) - before
		}
	}
	row := benchtest.Row{Work: "CPU seconds for the history of 1,000 runs of 1,000 tests", Peer: "100 runs", AtMost: 12}
	benchtest.Compare(t, row, benchtest.Rounds(3), cost(root, 1000), cost(filepath.Join(root, "0"), 100))
}

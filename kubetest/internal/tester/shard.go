package tester

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// indexVariable is what a Kubernetes Indexed Job numbers its pods by, from 0.
const indexVariable = "JOB_COMPLETION_INDEX"

// Shard is one of Count parts of a selection, numbered from 1. The zero Shard is all of it.
type Shard struct{ Index, Count int }

// ParseShard reads "I/N", or "auto/N", the shard of a pod in an Indexed Job.
func ParseShard(text string, getenv func(string) string) (Shard, error) {
	if text == "" {
		return Shard{}, nil
	}
	if total, auto := strings.CutPrefix(text, "auto/"); auto {
		index, err := strconv.Atoi(getenv(indexVariable))
		if err != nil {
			return Shard{}, usagef("--shard=%s needs %s, which a Job with completionMode: Indexed sets", text, indexVariable)
		}
		text = strconv.Itoa(index+1) + "/" + total
	}
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(i))
	total, totalErr := strconv.Atoi(strings.TrimSpace(n))
	switch {
	case indexErr != nil || totalErr != nil || total < 1:
		return Shard{}, usagef("--shard=%s: want I/N, such as 2/7, or auto/N in an Indexed Job", text)
	case index < 1 || index > total:
		return Shard{}, usagef("--shard=%s: shards are numbered from 1/%d to %d/%d", text, total, total, total)
	}
	return Shard{index, total}, nil
}

// Timings is how many seconds specs took, by name.
type Timings map[string]float64

// TimingsOf returns each spec's longest time in earlier runs, whatever their order.
func TimingsOf(results ...events.Result) Timings {
	timings := Timings{}
	for _, result := range results {
		for _, spec := range result.Specs {
			if spec.Status != events.NotRun {
				timings[spec.Name] = max(timings[spec.Name], spec.Seconds)
			}
		}
	}
	return timings
}

// estimator returns the expected milliseconds of a spec. A new one is taken to be typical, or ten times that if Slow.
func (t Timings) estimator() func(listed) int64 {
	typical := 1.0
	if known := slices.DeleteFunc(slices.Sorted(maps.Values(t)), func(s float64) bool { return s <= 0 }); len(known) > 0 {
		typical = known[len(known)/2]
	}
	return func(spec listed) int64 {
		seconds, known := t[spec.name]
		if !known {
			seconds = typical
			if spec.tagged("Slow") {
				seconds *= 10
			}
		}
		const year = 365 * 24 * 3600
		return max(1, int64(min(seconds, year)*1000))
	}
}

package tester

import (
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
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
			return Shard{}, driver.Usagef("--shard=%s needs %s, which a Job with completionMode: Indexed sets", text, indexVariable)
		}
		text = strconv.Itoa(index+1) + "/" + total
	}
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(i))
	total, totalErr := strconv.Atoi(strings.TrimSpace(n))
	switch {
	case indexErr != nil || totalErr != nil || total < 1:
		return Shard{}, driver.Usagef("--shard=%s: want I/N, such as 2/7, or auto/N in an Indexed Job", text)
	case index < 1 || index > total:
		return Shard{}, driver.Usagef("--shard=%s: shards are numbered from 1/%d to %d/%d", text, total, total, total)
	}
	return Shard{index, total}, nil
}

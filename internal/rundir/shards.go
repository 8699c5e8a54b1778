package rundir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// checkShards says what keeps the shards of each variant from being all of one plan, each once.
func checkShards(parts []part) (problems []events.Problem) {
	var variants []string
	shards := map[string][]part{}
	for _, p := range parts {
		if p.Shard == nil {
			continue
		}
		variant := p.Run.Variant
		if shards[variant] == nil {
			variants = append(variants, variant)
		}
		// Where a shard was run again in its directory, both runs count, and the last is checked.
		shards[variant] = append(slices.DeleteFunc(shards[variant], func(earlier part) bool {
			return earlier.home() == p.home() && (earlier.Shard.Index == p.Shard.Index || earlier.Shard.Digest != p.Shard.Digest)
		}), p)
	}
	for _, variant := range variants {
		for _, message := range checkDivision(shards[variant]) {
			problems = append(problems, events.Problem{Class: events.TestFailure, Variant: variant, Message: message, Incomplete: true})
		}
	}
	return problems
}

func checkDivision(shards []part) (problems []string) {
	planOf := func(p part) events.Shard {
		return events.Shard{Count: p.Shard.Count, Total: p.Shard.Total, Digest: p.Shard.Digest}
	}
	votes := map[events.Shard]int{}
	for _, p := range shards {
		votes[planOf(p)]++
	}
	want := planOf(slices.MaxFunc(shards, func(a, b part) int { return votes[planOf(a)] - votes[planOf(b)] }))

	dirs, specs, planned := map[int]string{}, map[events.Key]bool{}, 0
	for _, p := range shards {
		switch index := p.Shard.Index; {
		case planOf(p) != want:
			problems = append(problems, fmt.Sprintf("shard %d/%d in %s comes from a different plan than the others: "+
				"every shard needs the same suite, selection, shard count and --timings", index, p.Shard.Count, p.dir))
		case dirs[index] != "":
			problems = append(problems, fmt.Sprintf("shard %d/%d is there twice: in %s and in %s", index, want.Count, dirs[index], p.dir))
		default:
			dirs[index] = p.dir
			for _, spec := range slices.Concat(p.Specs, p.Groups) {
				if !spec.Undivided {
					specs[spec.Key()] = true
					planned++
				}
			}
		}
	}
	const mostNamed = 50
	var missing []string
	for index := 1; index <= want.Count && len(missing) < mostNamed; index++ {
		if dirs[index] == "" {
			missing = append(missing, fmt.Sprintf("%d/%d", index, want.Count))
		}
	}
	absent := fmt.Sprintf("%d of %d specs are in no report", want.Total-len(specs), want.Total)
	switch {
	case len(missing) == 1:
		problems = append(problems, fmt.Sprintf("shard %s is missing: %s", missing[0], absent))
	case len(missing) > 1:
		problems = append(problems, fmt.Sprintf("%d shards are missing (%s): %s", want.Count-len(dirs), strings.Join(missing, ", "),
			absent))
	case len(specs) < want.Total:
		problems = append(problems, "specs are missing: "+absent)
	case planned != want.Total:
		problems = append(problems, fmt.Sprintf("the shards hold %d specs, but their plan has %d", planned, want.Total))
	}
	return problems
}

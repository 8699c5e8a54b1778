package artifacts

import (
	"fmt"
	"slices"
	"strings"
)

// checkShards says what keeps the shards among parts from being all of one plan, each once.
func checkShards(parts []part) (problems []string) {
	type plan struct {
		digest       string
		count, total int
	}
	planOf := func(p part) plan { return plan{p.Shard.Digest, p.Shard.Count, p.Shard.Total} }
	shards := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.Shard == nil })
	if len(shards) == 0 {
		return nil
	}
	votes := map[plan]int{}
	for _, p := range shards {
		votes[planOf(p)]++
	}
	want := planOf(slices.MaxFunc(shards, func(a, b part) int { return votes[planOf(a)] - votes[planOf(b)] }))

	dirs, specs, planned := map[int]string{}, map[string]bool{}, 0
	for _, p := range shards {
		switch index := p.Shard.Index; {
		case planOf(p) != want:
			problems = append(problems, fmt.Sprintf("shard %d/%d in %s comes from a different plan than the others: every shard needs the same suite, selection, shard count and --timings", index, p.Shard.Count, p.dir))
		case dirs[index] != "":
			problems = append(problems, fmt.Sprintf("shard %d/%d is there twice: in %s and in %s", index, want.count, dirs[index], p.dir))
		default:
			dirs[index], planned = p.dir, planned+len(p.Specs)
			for _, spec := range p.Specs {
				specs[spec.ID] = true
			}
		}
	}
	const mostNamed = 50
	var missing []string
	for index := 1; index <= want.count && len(missing) < mostNamed; index++ {
		if dirs[index] == "" {
			missing = append(missing, fmt.Sprintf("%d/%d", index, want.count))
		}
	}
	absent := fmt.Sprintf("%d of %d specs are in no report", want.total-len(specs), want.total)
	switch {
	case len(missing) == 1:
		problems = append(problems, fmt.Sprintf("shard %s is missing: %s", missing[0], absent))
	case len(missing) > 1:
		problems = append(problems, fmt.Sprintf("%d shards are missing (%s): %s", want.count-len(dirs), strings.Join(missing, ", "), absent))
	case len(specs) < want.total:
		problems = append(problems, "specs are missing: "+absent)
	case planned != want.total:
		problems = append(problems, fmt.Sprintf("the shards hold %d specs, but their plan has %d", planned, want.total))
	}
	return problems
}

package artifacts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// searchDepth is how far below a named directory runs are looked for: enough for JOB/BUILD/artifacts.
const searchDepth = 4

// findParts reads the runs in dirs, each once, shards in their order.
func findParts(dirs []string) ([]part, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no run directory was named")
	}
	var parts []part
	var errs []error
	for _, dir := range dirs {
		found, err := partsIn(dir)
		errs = append(errs, err)
		for _, p := range found {
			if !slices.ContainsFunc(parts, func(other part) bool { return other.dir == p.dir }) {
				parts = append(parts, p)
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	// An earlier merge that lies among the runs would count them all twice.
	if runs := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.Run.ID == mergedID && !p.named }); len(runs) > 0 {
		parts = runs
	}
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Compare(cmp.Or(a.Shard, &events.Shard{}).Index, cmp.Or(b.Shard, &events.Shard{}).Index)
	})
	uses := map[string]int{}
	for i, p := range parts {
		label := filepath.Base(p.dir)
		if p.Shard != nil {
			label = fmt.Sprintf("shard-%d", p.Shard.Index)
		}
		if uses[label]++; uses[label] > 1 {
			label += fmt.Sprintf("#%d", uses[label])
		}
		parts[i].label = label
	}
	return parts, nil
}

func partsIn(dir string) ([]part, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, fmt.Errorf("read a run: %w", err)
	}
	if base := filepath.Base(root); base == eventsFile || base == resultFile {
		root = filepath.Dir(root)
	}
	parts, err := search(root, searchDepth)
	if err == nil && len(parts) == 0 {
		err = notARun(dir)
	}
	if len(parts) == 1 {
		parts[0].named = parts[0].dir == root
	}
	return parts, err
}

// search returns the runs in and below dir.
func search(dir string, depth int) (parts []part, err error) {
	if isRun(dir) || exists(filepath.Join(dir, resultFile)) && exists(filepath.Join(dir, runnerFile)) || depth == searchDepth && exists(filepath.Join(dir, resultFile)) {
		if parts, err = phases(dir); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	inRun := len(parts) > 0
	for _, entry := range entries {
		below := filepath.Join(dir, entry.Name())
		if !entry.IsDir() || depth == 0 || inRun && (entry.Name() == previousDir || !holdsRun(below)) {
			continue
		}
		found, err := search(below, depth-1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, found...)
	}
	return parts, nil
}

// phases returns the latest run in dir that tested, and those that followed it, such as a separate --down.
func phases(dir string) (parts []part, err error) {
	tested := LastTestRun(dir)
	for n, at := lastPrevious(dir), dir; ; n-- {
		result, err := ReadResult(at)
		if err != nil {
			return nil, err
		}
		if parts = slices.Insert(parts, 0, part{Result: result, dir: at}); at == tested {
			return parts, nil
		}
		at = filepath.Join(dir, previousDir, strconv.Itoa(n))
	}
}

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

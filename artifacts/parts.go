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
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Compare(cmp.Or(a.Shard, &events.Shard{}).Index, cmp.Or(b.Shard, &events.Shard{}).Index)
	})
	uses := map[string]int{}
	for i, p := range parts {
		label := filepath.Base(p.dir)
		if p.Shard != nil {
			label = fmt.Sprintf("shard-%d", p.Shard.Index)
		} else if filepath.Base(filepath.Dir(p.dir)) == previousDir {
			label = previousDir + "-" + label
		}
		if uses[label]++; uses[label] > 1 {
			label += fmt.Sprintf("#%d", uses[label])
		}
		parts[i].label = label
	}
	return parts, nil
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func partsIn(dir string) ([]part, error) {
	root, err := resolve(dir)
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
	// An earlier report that lies among its own runs would count them all twice.
	if runs := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.merged() && (p.dir != root || p.mergedFrom(root)) }); len(runs) > 0 {
		parts = runs
	}
	return parts, err
}

// search returns the runs in and below dir.
func search(dir string, depth int) (parts []part, err error) {
	// Many programs write a result.json. Alone, it is taken for ours only in the directory that the user named.
	hasResult := exists(filepath.Join(dir, resultFile)) && (depth == searchDepth || exists(filepath.Join(dir, runnerFile)))
	if hasRecord(dir) || hasResult {
		if parts, err = phases(dir); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	inRun := len(parts) > 0 && !parts[0].merged()
	for _, entry := range entries {
		below := filepath.Join(dir, entry.Name())
		if !entry.IsDir() || depth == 0 || len(parts) > 0 && entry.Name() == previousDir || inRun && !HoldsRun(below) {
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
	latest, err := ReadResult(dir)
	if err != nil {
		return nil, err
	}
	p := part{Result: latest, dir: dir}
	for n := lastPrevious(dir); err == nil; n-- {
		if !p.mergedFrom(dir) { // else it was written over the run that is wanted
			if len(parts) > 0 { // the later run may have removed what this one kept
				for i := range p.Clusters {
					p.Clusters[i].Kept = nil
				}
			}
			if parts = slices.Insert(parts, 0, p); p.Run.Tests {
				return parts, nil
			}
		}
		p.dir = filepath.Join(dir, previousDir, strconv.Itoa(n))
		p.Result, err = ReadResult(p.dir)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return []part{{Result: latest, dir: dir}}, nil
}

package rundir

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

// part is one of the commands being merged.
type part struct {
	events.Result
	dir   string // absolute
	label string // tells its directory from the others
}

// aggregate reports whether p only sums up other runs: it is a merged report, or a matrix.
func (p part) aggregate() bool {
	return p.Run.ID == mergedID || len(p.Run.Matrix) > 0 && p.Run.Variant == ""
}

// sources returns the IDs of the runs that p stands for.
func (p part) sources() []string {
	if p.Run.ID == mergedID {
		return p.Run.Merged
	}
	return []string{p.Run.ID}
}

// home is the directory that the run was started in, before a later one moved it aside.
func (p part) home() string {
	if parent := filepath.Dir(p.dir); filepath.Base(parent) == previousDir {
		return filepath.Dir(parent)
	}
	return p.dir
}

// findParts reads every run in and below dirs, each once, shards in their order.
func findParts(dirs []string) ([]part, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no run directory was named")
	}
	var parts []part
	var errs []error
	read := map[string]bool{}
	for _, dir := range dirs {
		found, err := partsIn(dir)
		parts, errs = append(parts, slices.DeleteFunc(slices.Clone(found), func(p part) bool { return read[p.dir] })...), append(errs, err)
		for _, p := range found {
			read[p.dir] = true
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	parts = withoutDoubles(parts)
	for i, p := range parts {
		if slices.ContainsFunc(parts[i+1:], func(later part) bool { return later.home() == p.home() }) {
			for j := range p.Clusters {
				p.Clusters[j].Kept = nil // the later run may have removed it
			}
		}
	}
	shardOf := map[string]int{} // the runs of one directory stay in their order
	for _, p := range parts {
		if p.Shard != nil {
			shardOf[p.home()] = p.Shard.Index
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Compare(shardOf[a.home()], shardOf[b.home()])
	})
	label(parts)
	return parts, nil
}

// withoutDoubles leaves out what would count a run twice. A run's own record is preferred to a sum
// that holds it; a merged report counts in place of its runs only if some of them are not there.
func withoutDoubles(parts []part) []part {
	present := map[string]bool{}
	for _, p := range parts {
		present[p.Run.ID] = true
	}
	var kept []part
	counted := map[string]bool{} // by a merged report that is kept
	for _, p := range slices.Backward(parts) {
		switch {
		case !p.aggregate():
		case p.Run.ID != mergedID: // a matrix
			if slices.ContainsFunc(parts, func(child part) bool { return within(filepath.Join(p.dir, variantsDir), child.dir) }) {
				continue
			}
		case p.Run.Merged == nil: // it does not name its runs, but began with the first of them
			if slices.ContainsFunc(parts, func(other part) bool { return !other.aggregate() && other.Started.Equal(p.Started) }) {
				continue
			}
		case !slices.ContainsFunc(p.Run.Merged, func(id string) bool { return !present[id] && !counted[id] }):
			continue
		default:
			for _, id := range p.Run.Merged {
				counted[id] = true
			}
		}
		kept = append(kept, p)
	}
	slices.Reverse(kept)
	return slices.DeleteFunc(kept, func(p part) bool { return counted[p.Run.ID] })
}

func label(parts []part) {
	owners := map[[2]string]string{} // the directory that has a label in a variant
	for i, p := range parts {
		name := filepath.Base(p.dir)
		if i := slices.IndexFunc(parts, func(other part) bool { return other.dir == p.dir && other.Shard != nil }); i >= 0 {
			name = fmt.Sprintf("shard-%d", parts[i].Shard.Index)
		} else if p.home() != p.dir {
			name = previousDir + "-" + name
		}
		key := [2]string{p.Run.Variant, name}
		for n := 2; owners[key] != "" && owners[key] != p.dir; n++ {
			key[1] = fmt.Sprintf("%s#%d", name, n)
		}
		owners[key], parts[i].label = p.dir, key[1]
	}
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
	if base := filepath.Base(root); base == EventsFile || base == ResultFile {
		root = filepath.Dir(root)
	}
	s := search{root: root, visited: map[string]bool{}}
	if err := s.enter(root); err != nil {
		return nil, err
	}
	if len(s.parts) == 0 {
		return nil, notARun(dir)
	}
	return s.parts, nil
}

// search finds the runs below a directory, those that were moved aside before those that took their place.
type search struct {
	root    string
	visited map[string]bool
	parts   []part
}

func (s *search) enter(dir string) error {
	if s.visited[dir] {
		return nil
	}
	s.visited[dir] = true
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && (filepath.Base(dir) == "lost+found" || s.inLogs(dir)) {
		return nil
	} else if err != nil {
		return fmt.Errorf("look for runs: %w", err)
	}
	for n := range lastPrevious(dir) {
		if earlier := filepath.Join(dir, previousDir, strconv.Itoa(n+1)); exists(earlier) {
			if err := s.enter(earlier); err != nil {
				return err
			}
		}
	}
	if err := s.read(dir); err != nil {
		return err
	}
	for _, entry := range entries {
		below := filepath.Join(dir, entry.Name())
		if entry.Type() == fs.ModeSymlink && HoldsRun(below) {
			below, err = filepath.EvalSymlinks(below)
		} else if !entry.IsDir() || entry.Name() == ".git" {
			continue
		}
		if err = cmp.Or(err, s.enter(below)); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) inLogs(dir string) bool {
	return slices.ContainsFunc(s.parts, func(p part) bool { return within(filepath.Join(p.dir, logsDir), dir) })
}

// read adds the commands of the run in dir, if there is one. Many programs write an events.jsonl or a
// result.json, so one that is not ours is an error only beside our JUnit or in the directory that was named.
func (s *search) read(dir string) error {
	if !hasRecord(dir) && !exists(filepath.Join(dir, ResultFile)) {
		return nil
	}
	commands, err := readCommands(dir)
	if dir != s.root && !exists(filepath.Join(dir, runnerFile)) && !HoldsRun(dir) && (err != nil || commands[0].Run.ID == "") {
		return nil
	}
	for _, command := range commands {
		s.parts = append(s.parts, part{Result: command, dir: dir})
	}
	return err
}

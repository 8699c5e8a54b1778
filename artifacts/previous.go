package artifacts

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// manifestFile lists the run's own files besides the reports, one quoted path
// a line. Nothing else tells them from the user's, which must stay where they are.
const manifestFile = logsDir + "/.files"

// The two kinds of line in the manifest.
const (
	written = "written" // by us, so redacted already
	adopted = "adopted" // a collected log or a tester's report
)

type manifest struct {
	dir string
	mu  sync.Mutex
}

func (m *manifest) add(kind string, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	var lines []byte
	for _, name := range names {
		lines = append(strconv.AppendQuote(append(lines, kind+" "...), name), '\n')
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	file, err := os.OpenFile(filepath.Join(m.dir, manifestFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// read returns the kind of each listed file.
func (m *manifest) read() map[string]string {
	kinds := map[string]string{}
	data, _ := os.ReadFile(filepath.Join(m.dir, manifestFile)) // without it, no file is ours
	for line := range strings.Lines(string(data)) {
		kind, quoted, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name, err := strconv.Unquote(quoted); err == nil && filepath.IsLocal(name) {
			kinds[name] = kind
		}
	}
	return kinds
}

// setAside moves the files of the earlier run in dir, and any other that has
// the name of a report, to previous/N. A job's own metadata.json stays, to be added to.
func setAside(dir string) error {
	var names []string
	for name := range (&manifest{dir: dir}).read() {
		names = append(names, name)
	}
	names = slices.DeleteFunc(slices.Concat(names, []string{manifestFile}, reportFiles()), func(name string) bool {
		return !exists(filepath.Join(dir, name)) || name == metadataFile && !hasRecord(dir)
	})
	if len(names) == 0 {
		return nil
	}
	target := filepath.Join(dir, previousDir, strconv.Itoa(lastPrevious(dir)+1))
	for _, name := range names {
		to := filepath.Join(target, name)
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, name), to); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for parent := path.Dir(name); parent != "." && parent != logsDir; parent = path.Dir(parent) {
			_ = syscall.Rmdir(filepath.Join(dir, parent)) // succeeds once it is empty
		}
	}
	return nil
}

// lastPrevious returns the highest N of previous/N, or 0.
func lastPrevious(dir string) (last int) {
	entries, _ := os.ReadDir(filepath.Join(dir, previousDir))
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			last = max(last, n)
		}
	}
	return last
}

func hasRecord(dir string) bool { return exists(filepath.Join(dir, eventsFile)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

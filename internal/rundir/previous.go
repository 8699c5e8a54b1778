package rundir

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

// The kinds of line in the manifest.
const (
	written = "written" // by us, so redacted already
	adopted = "adopted" // a collected log or a tester's report
	output  = "output"  // anything else that a test wrote; it stays, and a later run may write it again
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

// setAside moves the files of the earlier run in dir to previous/N. A job's own metadata.json stays,
// to be added to. JUnit files get the suffix ".old", or dashboards would count them with the next run's.
func setAside(dir string) error {
	files := &manifest{dir: dir}
	var names, staying []string
	for name, kind := range files.read() {
		if kind != output {
			names = append(names, name)
		} else if exists(filepath.Join(dir, name)) {
			staying = append(staying, name)
		}
	}
	variants, _ := os.ReadDir(filepath.Join(dir, variantsDir))
	for _, variant := range variants {
		if name := path.Join(variantsDir, variant.Name()); hasRecord(dir) && HoldsRun(filepath.Join(dir, name)) {
			names = slices.Insert(names, 0, name)
		}
	}
	target := filepath.Join(dir, previousDir, strconv.Itoa(lastPrevious(dir)+1))
	for _, name := range slices.Concat(names, []string{manifestFile, ownershipFile}, reportFiles()) {
		from, to := filepath.Join(dir, name), filepath.Join(target, name)
		if !exists(from) || name == metadataFile && !hasRecord(dir) {
			continue
		}
		if isJUnit(from) {
			to += ".old"
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		// A container may have written a log as another user. It stays, and is nobody's from now on.
		if err := move(from, to); err != nil && (isRecordFile(name) || !errors.Is(err, fs.ErrPermission)) {
			return err
		}
		for parent := path.Dir(name); parent != "." && parent != logsDir; parent = path.Dir(parent) {
			// This succeeds once it is empty.
			_ = withWritable(filepath.Join(dir, path.Dir(parent)), func() error { return syscall.Rmdir(filepath.Join(dir, parent)) })
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, logsDir), 0o755); err != nil {
		return err
	}
	return files.add(output, staying...)
}

// move renames a file, also out of a directory that was left read-only.
func move(from, to string) error {
	return withWritable(filepath.Dir(from), func() error { return os.Rename(from, to) })
}

// withWritable changes a directory's entries. If it is read-only, it is made writable for that time.
func withWritable(dir string, change func() error) error {
	err := change()
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	info, statErr := os.Stat(dir)
	if statErr != nil || os.Chmod(dir, info.Mode()|0o700) != nil {
		return err
	}
	return errors.Join(change(), os.Chmod(dir, info.Mode()))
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

func hasRecord(dir string) bool { return exists(filepath.Join(dir, EventsFile)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

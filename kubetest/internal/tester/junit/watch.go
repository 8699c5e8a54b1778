package junit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/artifacts"
)

// Watch tells the JUnit files that a tester writes under a run directory from
// those that were there before it, and sees to it that neither kind is lost.
type Watch struct {
	root   string
	ours   func(name string) bool
	before map[string]earlier
}

type earlier struct {
	info fs.FileInfo
	copy string
}

// NewWatch notes and copies the reports under root, but not in other runs'
// directories. Ours tells, by path relative to root, those that the runner rewrites.
func NewWatch(root string, ours func(name string) bool) (*Watch, error) {
	w := &Watch{root: root, ours: ours, before: map[string]earlier{}}
	err := w.walk(func(path string, info fs.FileInfo) error {
		if w.isOurs(path) {
			w.before[path] = earlier{info: info}
			return nil
		}
		kept, err := copyBeside(path)
		w.before[path] = earlier{info, kept}
		if errors.Is(err, fs.ErrPermission) {
			return nil // and the tester has no more rights than we
		}
		return err
	})
	if err != nil {
		_, _ = w.End()
		return nil, fmt.Errorf("keep the earlier test reports: %w", err)
	}
	return w, nil
}

// End returns the paths of the files that were written or changed. An earlier
// report that was overwritten or removed comes back, under another name.
func (w *Watch) End() (written []string, err error) {
	err = w.walk(func(path string, info fs.FileInfo) error {
		old, existed := w.before[path]
		if !existed || !os.SameFile(old.info, info) || old.info.Size() != info.Size() || !old.info.ModTime().Equal(info.ModTime()) {
			if w.isOurs(path) { // the tester took one of our names, so its file moves aside
				moved := freeName(strings.TrimSuffix(path, ".xml")+"_tester1", ".xml")
				written = append(written, moved)
				return os.Rename(path, moved)
			}
			written = append(written, path)
			return nil
		}
		delete(w.before, path)
		_ = os.Remove(old.copy) // the tester may have tidied it away
		return nil
	})
	for path, old := range w.before {
		if failed := os.Rename(old.copy, freeName(strings.TrimSuffix(path, ".xml")+".earlier", ".xml")); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return written, err
}

func (w *Watch) isOurs(path string) bool {
	name, _ := filepath.Rel(w.root, path)
	return w.ours(name)
}

func (w *Watch) walk(visit func(path string, info fs.FileInfo) error) error {
	// The separator makes the walk enter a root that is a link.
	top := w.root + string(filepath.Separator)
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // not ours to read, or removed meanwhile
		}
		if entry.IsDir() {
			if path != top && artifacts.HoldsRun(path) {
				return fs.SkipDir
			}
			return nil
		}
		if !isReport(entry.Name()) {
			return nil
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return visit(path, info)
		}
		return nil
	})
}

// isReport matches the files that Spyglass and TestGrid read.
func isReport(name string) bool {
	return strings.HasPrefix(name, "junit") && strings.HasSuffix(name, ".xml")
}

// Quarantine renames a malformed file so that dashboards pass over it, and returns the new path.
func Quarantine(path string) (string, error) {
	renamed := freeName(path, ".malformed")
	return renamed, os.Rename(path, renamed)
}

// Shelve moves a report of the run directory root to logs/upstream-NAME, which dashboards do not read.
func Shelve(root, name string) error {
	stem := "upstream-" + strings.ReplaceAll(strings.TrimSuffix(name, ".xml"), string(filepath.Separator), "-")
	return os.Rename(filepath.Join(root, name), freeName(filepath.Join(root, "logs", stem), ".xml"))
}

// copyBeside copies a file to a hidden one in its directory.
func copyBeside(path string) (string, error) {
	from, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer from.Close()
	to, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Chmod(0o644), to.Close()); err != nil {
		return "", errors.Join(err, os.Remove(to.Name()))
	}
	return to.Name(), nil
}

func freeName(stem, extension string) string {
	name := stem + extension
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

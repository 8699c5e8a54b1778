package junit

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

// Dir is a run directory, in which testers write reports one after another.
type Dir struct {
	Root string
	// Scratch holds copies of the run's reports while a tester might overwrite them.
	Scratch string
	// Notice is told of a report that was renamed.
	Notice func(text string)

	written map[string]bool // the paths of the reports that Watch has returned
}

// File is a report that a tester wrote.
type File struct {
	Name string // relative to the run directory
	Report
	Err error // why it is unreadable
}

// OnDashboards reports whether Spyglass and TestGrid read a file of this name.
func OnDashboards(name string) bool {
	name = filepath.Base(name)
	return strings.HasPrefix(name, "junit") && strings.HasSuffix(name, ".xml")
}

// Watch returns the reports that are written while run runs, whatever their names. One
// of this run that is overwritten or removed meanwhile comes back under another name.
func (d *Dir) Watch(run func()) ([]File, error) {
	before := d.survey()
	copies := map[string]string{}
	defer func() {
		for _, kept := range copies {
			_ = os.Remove(kept)
		}
	}()
	began := d.began()
	for path, old := range before {
		if !d.written[path] && (!OnDashboards(path) || d.isOurs(path) || began.IsZero() || old.info.ModTime().Before(began)) {
			continue
		}
		kept := filepath.Join(d.Scratch, fmt.Sprint("junit-", len(copies)))
		if err := copyFile(path, kept); err == nil {
			copies[path] = kept
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("keep the earlier test reports: %w", err)
		}
	}
	run()

	after, problems := d.survey(), []error(nil)
	changed := func(path string) bool { return !before[path].same(after[path]) }
	for path, kept := range copies {
		if changed(path) {
			problems = append(problems, copyFile(kept, freeName(strings.TrimSuffix(path, ".xml")+".earlier", ".xml")))
		}
	}
	var files []File
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if changed(path) {
			file, err := d.adopt(path)
			files, problems = append(files, file), append(problems, err)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return files, fmt.Errorf("keep the tester's reports: %w", err)
	}
	return files, nil
}

// began returns when the run's record did, or zero. The earlier commands on a kept cluster are part of it.
func (d *Dir) began() time.Time {
	var first events.Event
	if record, err := os.Open(filepath.Join(d.Root, "events.jsonl")); err == nil {
		_ = json.NewDecoder(record).Decode(&first)
		_ = record.Close()
	}
	return first.Time
}

func (d *Dir) isOurs(path string) bool {
	return path == filepath.Join(d.Root, "junit_runner.xml") || path == filepath.Join(d.Root, "junit_specs.xml")
}

// adopt reads a new report, and renames it if it has one of the runner's names or would break a dashboard.
func (d *Dir) adopt(path string) (file File, err error) {
	if d.isOurs(path) {
		moved := freeName(strings.TrimSuffix(path, ".xml")+"_tester1", ".xml")
		if err = os.Rename(path, moved); err == nil {
			path = moved
		}
	}
	file.Name, _ = filepath.Rel(d.Root, path)
	file.Report, file.Err = Read(path)
	if errors.Is(file.Err, ErrMalformed) && OnDashboards(path) {
		renamed := freeName(path, ".malformed")
		d.Notice(fmt.Sprintf("%s is malformed, and was renamed %s so that dashboards pass over it", file.Name, filepath.Base(renamed)))
		return file, errors.Join(err, os.Rename(path, renamed))
	}
	if d.written == nil {
		d.written = map[string]bool{}
	}
	d.written[path] = true
	return file, err
}

// version is a report at one moment. A report that is written again with the same content is another.
type version struct {
	info   fs.FileInfo
	digest [sha256.Size]byte
}

func versionOf(path string, info fs.FileInfo) *version {
	digest := sha256.New()
	if file, err := os.Open(path); err == nil { // Read reports what cannot be read
		_, _ = io.Copy(digest, io.LimitReader(file, maxBytes))
		_ = file.Close()
	}
	return &version{info, [sha256.Size]byte(digest.Sum(nil))}
}

func (v *version) same(other *version) bool {
	return v != nil && other != nil && v.digest == other.digest &&
		os.SameFile(v.info, other.info) && v.info.ModTime().Equal(other.info.ModTime())
}

// survey returns the reports: not our logs, which hold whatever a test prints, nor other runs' files.
func (d *Dir) survey() map[string]*version {
	files := map[string]*version{}
	// The separator makes the walk enter a root that is a link.
	top, logs := d.Root+string(filepath.Separator), filepath.Join(d.Root, "logs")
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == top: // not ours to read, or removed meanwhile
		case entry.IsDir() && (entry.Name() == ".git" || path == filepath.Join(logs, "specs") || rundir.HoldsRun(path)):
			return fs.SkipDir
		case strings.HasPrefix(path, logs+string(filepath.Separator)) && filepath.Ext(path) == ".log":
		default:
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && (OnDashboards(path) || IsReport(path)) {
				files[path] = versionOf(path, info)
			}
		}
		return nil
	})
	return files
}

// Shelve moves a report to logs/upstream-NAME, which dashboards do not read.
func (d *Dir) Shelve(name string) error {
	stem := "upstream-" + strings.ReplaceAll(strings.TrimSuffix(name, ".xml"), string(filepath.Separator), "-")
	return os.Rename(filepath.Join(d.Root, name), freeName(filepath.Join(d.Root, "logs", stem), ".xml"))
}

func copyFile(source, destination string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(destination), 0o755); err != nil {
		return err
	}
	to, err := os.Create(destination)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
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

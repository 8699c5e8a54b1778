package rundir

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ownership tells the files that tests and deployers wrote for a run from the user's, which are
// never changed or moved. A file that was there before the run is the user's. In a directory that
// is also a project, editors and builds make files too, so only a run's usual places count.
type ownership struct {
	Project bool            `json:"project"`
	Before  map[string]bool `json:"before"`
}

// runOutput matches the directories of a run directory in which others write for the run.
var runOutput = regexp.MustCompile(`^(logs|variants|suite-\d+\+*)/`)

// isProject reports whether dir holds sources, or the working directory.
func isProject(dir string) bool {
	dir, _ = resolve(dir)
	here, err := resolve(".")
	return err == nil && within(dir, here) ||
		slices.ContainsFunc([]string{".git", "go.mod", "kubetest.yaml"}, func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// noteOwnership lists the files that are not a run's, before this one begins.
func (d *Dir) noteOwnership(ctx context.Context) error {
	d.owner = ownership{Project: isProject(d.path), Before: map[string]bool{}}
	kinds := d.files.read()
	for _, name := range d.list(ctx) {
		if kinds[name] == "" && !isRecordFile(name) {
			d.owner.Before[name] = true
			if strings.HasPrefix(name, logsDir+"/") {
				d.owner.Before[path.Dir(name)+"/"] = true
			}
		}
	}
	if !d.owner.Project && len(d.owner.Before) == 0 {
		return nil
	}
	return writeJSON(d.join(ownershipFile), d.owner) // for Reopen
}

func isRecordFile(name string) bool {
	return name == manifestFile || name == ownershipFile || slices.Contains(reportFiles(), name)
}

// owns reports whether a file that changed during the run is the run's own.
func (d *Dir) owns(name string) bool {
	if d.owner.Before[name] {
		return false
	}
	return !d.owner.Project || d.movesAside(name)
}

// movesAside reports whether a file of the run must make way for the next run.
func (d *Dir) movesAside(name string) bool {
	amongUsersLogs := d.owner.Project && d.owner.Before[path.Dir(name)+"/"]
	return runOutput.MatchString(name) && !amongUsersLogs || name == CoverageFile ||
		isJUnit(d.join(name)) && (!d.owner.Project || !strings.Contains(name, "testdata/"))
}

// isJUnit knows a test report by the name that dashboards look for, or by its root element.
func isJUnit(file string) bool {
	name := filepath.Base(file)
	if filepath.Ext(name) != ".xml" || strings.HasPrefix(name, "junit") {
		return filepath.Ext(name) == ".xml"
	}
	content, err := os.Open(file)
	if err != nil {
		return false
	}
	defer content.Close()
	decoder := xml.NewDecoder(io.LimitReader(content, 4096))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // the element's name is ASCII
	for {
		token, err := decoder.RawToken()
		if root, ok := token.(xml.StartElement); ok || err != nil {
			return strings.HasPrefix(root.Name.Local, "testsuite")
		}
	}
}

// changedFiles lists the files that others changed during this command: the run's own, and the user's.
func (d *Dir) changedFiles(ctx context.Context) (own, users []string) {
	kinds := d.files.read()
	for _, name := range d.list(ctx) {
		switch {
		case kinds[name] == written || isRecordFile(name) || changed(d.join(name)).Before(d.since):
		case d.owns(name):
			own = append(own, name)
		default:
			users = append(users, name)
		}
	}
	return own, users
}

// adoptFiles enters in the manifest what others wrote for this run, so that later runs know it.
func (d *Dir) adoptFiles() error {
	var moving, staying []string
	own, _ := d.changedFiles(context.Background())
	for _, name := range own {
		if d.movesAside(name) {
			moving = append(moving, name)
		} else {
			staying = append(staying, name)
		}
	}
	_ = os.Remove(d.join(ownershipFile)) // there is none in a directory that only runs use
	return errors.Join(d.files.add(adopted, moving...), d.files.add(output, staying...))
}

// Publishable lists the files that an upload may take, the reports at the top first. It leaves out
// links, other runs, and the files that hold credentials because RedactFiles must not change them.
func (d *Dir) Publishable(ctx context.Context) ([]string, error) {
	d.mu.Lock()
	unredacted := slices.Clone(d.unredacted)
	d.mu.Unlock()
	names, err := listFiles(ctx, d.path, ".", d.mayEnter)
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Lstat(d.join(name))
		return name == ownershipFile || slices.Contains(unredacted, name) || err == nil && d.options.Redactor.isSource(info)
	}), err
}

func (d *Dir) list(ctx context.Context) []string {
	names, _ := listFiles(ctx, d.path, ".", d.mayEnter) // what we cannot list, an upload cannot either
	return names
}

// mayEnter keeps us out of the directories of other runs and of tools (.git, .kube), and those that are to be skipped.
func (d *Dir) mayEnter(name string) bool {
	info, err := os.Lstat(d.join(name))
	return err == nil && path.Base(name)[0] != '.' && name != previousDir &&
		(path.Dir(name) == variantsDir || !HoldsRun(d.join(name))) &&
		!slices.ContainsFunc(d.options.SkipDirs, func(skipped string) bool { return sameFile(skipped, info) })
}

// listFiles returns the regular files below root/from, relative to root and level by level. With an error
// it still returns what it could list. It uses no fs.FS, which would refuse a name that is not UTF-8.
func listFiles(ctx context.Context, root, from string, enter func(dir string) bool) (names []string, err error) {
	for queue := []string{from}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		entries, readErr := os.ReadDir(filepath.Join(root, queue[0]))
		if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
		for _, entry := range entries {
			if name := path.Join(queue[0], entry.Name()); entry.Type().IsRegular() {
				names = append(names, name)
			} else if entry.IsDir() && enter(name) {
				queue = append(queue, name)
			}
		}
	}
	return names, errors.Join(err, context.Cause(ctx))
}

// usersReport returns the name of a file in dir that a report would replace although it is no run's, or "".
// A job's own metadata.json is there to be added to, as Prow jobs expect.
func usersReport(dir string) string {
	if _, err := readResultFile(filepath.Join(dir, ResultFile)); err == nil || HoldsRun(dir) || exists(filepath.Join(dir, manifestFile)) {
		return ""
	}
	for _, name := range reportFiles() {
		file := filepath.Join(dir, name)
		if exists(file) && (name != metadataFile || isProject(dir) || !isJSONObject(file)) {
			return name
		}
	}
	return ""
}

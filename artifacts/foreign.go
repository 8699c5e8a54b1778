package artifacts

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// runOutput matches the names in a run directory under which others write for the run.
var runOutput = regexp.MustCompile(`^(logs|suite-\d+\+*|junit.*\.xml)$`)

// adoptFiles counts the logs and testers' reports that others wrote during this run
// among its own, so that they move with it and no later run shows or overwrites them.
func (d *Dir) adoptFiles() error {
	return d.files.add(adopted, d.foreignFiles(context.Background(), runOutput.MatchString)...)
}

// foreignFiles lists the files that changed during this run, less those we wrote.
func (d *Dir) foreignFiles(ctx context.Context, wanted func(top string) bool) []string {
	kinds := d.files.read()
	names, _ := d.list(ctx, wanted) // what we cannot list, an upload cannot either
	return slices.DeleteFunc(names, func(name string) bool {
		return kinds[name] == written || name == manifestFile || slices.Contains(reportFiles(), name) || changed(d.join(name)).Before(d.since)
	})
}

// Publishable lists the files that an upload may take, the reports at the top first. It leaves
// out links, and what RedactFiles passes over because it holds credentials or is not this run's.
// With an error it still returns what it could list.
func (d *Dir) Publishable(ctx context.Context) ([]string, error) {
	names, err := d.list(ctx, anyName)
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Lstat(d.join(name))
		return err == nil && d.options.Redactor.isSource(info)
	}), err
}

func anyName(string) bool { return true }

// list returns the regular files in and below the wanted entries of the directory, level
// by level. It uses no fs.FS, which would refuse a directory whose name is not UTF-8.
func (d *Dir) list(ctx context.Context, wanted func(top string) bool) (names []string, err error) {
	for queue := []string{"."}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		entries, readErr := os.ReadDir(d.join(queue[0]))
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			switch name := path.Join(queue[0], entry.Name()); {
			case queue[0] == "." && !wanted(name):
			case entry.Type().IsRegular():
				names = append(names, name)
			case entry.IsDir() && !d.offLimits(name, entry):
				queue = append(queue, name)
			}
		}
	}
	return names, errors.Join(err, context.Cause(ctx))
}

// offLimits reports whether a directory is another run's, or a tool's (.git, .kube) or spared.
func (d *Dir) offLimits(name string, entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err != nil || name == previousDir || strings.HasPrefix(entry.Name(), ".") || HoldsRun(d.join(name)) ||
		slices.ContainsFunc(d.options.Spare, func(spared string) bool { return sameFile(spared, info) })
}

package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// RedactFiles hides the secrets in the text files that others wrote into the
// directory during this run, such as collected logs and testers' reports. It
// rewrites only files that hold one, and follows no links.
func (d *Dir) RedactFiles(ctx context.Context) error {
	var errs []error
	for _, name := range d.foreignFiles(ctx, ".") {
		if err := d.redactFile(ctx, d.join(name)); err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("redact %s: %w", name, err))
		}
	}
	if ctx.Err() != nil {
		errs = append(errs, fmt.Errorf("redact the files in %s: %w", d.path, context.Cause(ctx)))
	}
	return errors.Join(errs...)
}

// runOutput matches the names in a run directory under which others write for the run.
var runOutput = regexp.MustCompile(`^(logs|suite-\d+\+*|junit.*\.xml)$`)

// adoptFiles counts the logs and testers' reports that others wrote during this run
// among its own, so that they move with it and no later run shows or overwrites them.
func (d *Dir) adoptFiles() error {
	var roots []string
	entries, _ := os.ReadDir(d.path) // what cannot be listed stays where it is
	for _, entry := range entries {
		if runOutput.MatchString(entry.Name()) && entry.Type()&fs.ModeSymlink == 0 {
			roots = append(roots, entry.Name())
		}
	}
	return d.files.add(adopted, d.foreignFiles(context.Background(), roots...)...)
}

// foreignFiles lists the regular files in and under roots that changed during this run, less those we wrote.
func (d *Dir) foreignFiles(ctx context.Context, roots ...string) (names []string) {
	kinds := d.files.read()
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return fs.SkipAll
		case err != nil: // unreadable to us, so to an upload too
		case entry.IsDir():
			if name != "." && d.offLimits(name, entry) {
				return fs.SkipDir
			}
		case !entry.Type().IsRegular(), kinds[name] == written, name == manifestFile, slices.Contains(reportFiles(), name):
		case !changed(d.join(name)).Before(d.since):
			names = append(names, name)
		}
		return nil
	}
	for _, root := range roots {
		_ = fs.WalkDir(os.DirFS(d.path), root, visit) // visit returns no error
	}
	return names
}

// offLimits reports whether a directory is another run's, or a tool's (.git, .kube) or spared.
func (d *Dir) offLimits(name string, entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err != nil || name == previousDir || strings.HasPrefix(entry.Name(), ".") || HoldsRun(d.join(name)) ||
		slices.ContainsFunc(d.options.Spare, func(spared string) bool { return sameFile(spared, info) })
}

// HoldsRun reports whether dir is a run directory. Another program's events.jsonl does not make it one.
func HoldsRun(dir string) bool {
	ours := true // a record that is still empty
	_, err := replay(filepath.Join(dir, eventsFile), func(e events.Event) bool {
		ours = e.Run != nil || exists(filepath.Join(dir, runnerFile))
		return false
	})
	return err == nil && ours
}

func (d *Dir) redactFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if d.options.Redactor.isSource(info) || isOwnOutput(info) || !isText(file) {
		return nil
	}
	// The size is fixed now, so that a file that grows for ever cannot hold us.
	pass := func(to io.Writer) (bool, error) {
		w := d.options.Redactor.secrets.Writer(to)
		_, err := io.Copy(w, contextReader{ctx, io.NewSectionReader(file, 0, info.Size())})
		err = errors.Join(err, w.Close())
		return w.Hid(), err
	}
	if found, err := pass(io.Discard); err != nil || !found {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	_, err = pass(tmp)
	if err = errors.Join(err, tmp.Chmod(info.Mode().Perm()), tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
	}
	return err
}

// isOwnOutput reports whether our output is redirected to file. Replacing it would lose the rest.
func isOwnOutput(file fs.FileInfo) bool {
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
		info, err := stream.Stat()
		return err == nil && os.SameFile(info, file)
	})
}

// isText tells logs, which may hold a stray NUL, from programs and archives, which a mask would corrupt.
func isText(file io.ReaderAt) bool {
	head := make([]byte, 4096)
	n, _ := file.ReadAt(head, 0)
	controls := 0
	for _, c := range head[:n] {
		if c < ' ' && !strings.ContainsRune("\t\n\r\b\f\x1b", rune(c)) {
			controls++
		}
	}
	return controls <= max(2, n/32)
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

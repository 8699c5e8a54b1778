package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RedactFiles hides the secrets in the text files that others wrote into the
// directory during this run, such as collected logs and testers' reports. It
// rewrites only files that hold one, and follows no links.
func (d *Dir) RedactFiles(ctx context.Context) error {
	var errs []error
	for _, name := range d.foreignFiles(ctx, anyName) {
		if err := d.redactFile(ctx, d.join(name)); err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("redact %s: %w", name, err))
		}
	}
	if ctx.Err() != nil {
		errs = append(errs, fmt.Errorf("redact the files in %s: %w", d.path, context.Cause(ctx)))
	}
	return errors.Join(errs...)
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

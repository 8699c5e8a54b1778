package daemon

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// CollectLogs copies the tree of LogDir into dir. It goes on after a file that it cannot copy.
func (d Daemon) CollectLogs(ctx context.Context, dir string) error {
	var failures []error
	err := fs.WalkDir(os.DirFS(d.LogDir()), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, name), 0o755)
		}
		failures = append(failures, copyFile(filepath.Join(d.LogDir(), name), filepath.Join(dir, name)))
		return context.Cause(ctx)
	})
	return errors.Join(append(failures, err)...)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

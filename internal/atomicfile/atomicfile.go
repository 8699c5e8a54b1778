// Package atomicfile replaces files so that a reader, or a crash, never sees half of one.
// It adds to renameio a write that does not wait for the disk.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces path with data. It survives the death of the process.
func Write(path string, data []byte, perm fs.FileMode) error {
	return Stream(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream is Write for content that a function produces.
func Stream(path string, perm fs.FileMode, write func(io.Writer) error) error {
	// The temporary name is not made of path's, which may be as long as a name can be.
	pending, err := renameio.NewPendingFile(filepath.Join(filepath.Dir(path), "partial-"), options(path, perm)...)
	if err != nil {
		return err
	}
	if err = errors.Join(write(pending), pending.Close()); err == nil {
		err = os.Rename(pending.Name(), path)
	}
	if err != nil {
		_ = pending.Cleanup()
	}
	return err
}

// WriteDurable is Write that also survives the loss of power.
func WriteDurable(path string, data []byte, perm fs.FileMode) error {
	if err := renameio.WriteFile(path, data, perm, options(path, perm)...); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func options(path string, perm fs.FileMode) []renameio.Option {
	return []renameio.Option{renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(perm)}
}

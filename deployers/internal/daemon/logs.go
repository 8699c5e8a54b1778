package daemon

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// CollectLogs copies the daemon's logs into dir.
func (d Daemon) CollectLogs(ctx context.Context, dir string) error {
	logs, err := os.ReadDir(d.LogDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err = errors.Join(err, os.MkdirAll(dir, 0o755))
	for _, log := range logs {
		if ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		err = errors.Join(err, copyFile(filepath.Join(d.LogDir(), log.Name()), filepath.Join(dir, log.Name())))
	}
	return err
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

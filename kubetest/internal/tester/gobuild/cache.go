package gobuild

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// maxCache is the most that the kept binaries take.
const maxCache = 1 << 30

// cache is a directory of test binaries, which Go's own cache does not keep. Go does not link
// again if its output is there and up to date, and checks that itself. So any failure here only costs time.
type cache string

func (c cache) path(p listed, flags []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", p.Dir, flags))
	return filepath.Join(string(c), fmt.Sprintf("%x.test", sum[:16]))
}

// restore puts the package's last binary at path.
func (c cache) restore(p listed, flags []string, path string) {
	if c != "" {
		_ = duplicate(c.path(p, flags), path)
	}
}

func (c cache) keep(p listed, flags []string, path string) {
	if c != "" && os.MkdirAll(string(c), 0o755) == nil && duplicate(path, c.path(p, flags)) == nil {
		_ = os.Chtimes(c.path(p, flags), time.Now(), time.Now())
	}
}

// trim removes the binaries that were used longest ago, beyond limit bytes.
func (c cache) trim(limit int64) {
	entries, _ := os.ReadDir(string(c))
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(info.Name()) == ".test" {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if limit -= file.Size(); limit < 0 {
			_ = os.Remove(filepath.Join(string(c), file.Name()))
		}
	}
}

// duplicate links or copies a file, so that nobody sees a part of it. Go replaces a binary, and never writes into one.
func duplicate(from, to string) error {
	partial := to + "." + rand.Text() + ".test"
	defer os.Remove(partial)
	if os.Link(from, partial) != nil {
		if err := copyFile(from, partial); err != nil {
			return err
		}
	}
	return os.Rename(partial, to)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// A process forked while the file is open for writing would keep it from being executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

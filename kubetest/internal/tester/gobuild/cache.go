package gobuild

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxCache is the most that the kept binaries take.
const maxCache = 1 << 30

// cache is a directory of test binaries, which Go's own cache does not keep. Go does not link again if its output
// is there and has the build ID of today's source. It reads no more of the file, so an entry's name has its checksum.
// Any failure here only costs time.
type cache string

// entries returns the pattern of the names under which a package's binary is kept.
func entries(p listed, flags []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", p.Dir, flags))
	return fmt.Sprintf("%x-*.test", sum[:16])
}

// entryFor returns the name that a pattern has for the content of a file.
func entryFor(pattern, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(sum, file)
	return strings.Replace(pattern, "*", fmt.Sprintf("%d-%x", size, sum.Sum32()), 1), err
}

func (c cache) find(pattern string) (paths []string) {
	if c == "" {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(string(c)), pattern) // the pattern is valid
	for _, name := range names {
		paths = append(paths, filepath.Join(string(c), name))
	}
	return paths
}

// restore puts the package's last binary at path, if it is whole.
func (c cache) restore(pattern, path string) {
	for _, entry := range c.find(pattern) {
		if name, err := entryFor(pattern, entry); err == nil && name == filepath.Base(entry) && os.Chmod(entry, 0o755) == nil {
			_ = duplicate(entry, path)
			return
		}
	}
}

// keep makes the binary at path the package's last.
func (c cache) keep(pattern, path string) {
	for _, entry := range c.find(pattern) {
		if sameFile(entry, path) {
			_ = os.Chtimes(entry, time.Now(), time.Now())
			return
		}
		_ = os.Remove(entry)
	}
	if c == "" || os.MkdirAll(string(c), 0o755) != nil {
		return
	}
	if name, err := entryFor(pattern, path); err == nil {
		_ = duplicate(path, filepath.Join(string(c), name))
	}
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// trim removes the binaries that were used longest ago, beyond limit bytes.
func (c cache) trim(limit int64) {
	all, _ := os.ReadDir(string(c))
	var files []fs.FileInfo
	for _, entry := range all {
		if info, err := entry.Info(); err == nil && filepath.Ext(info.Name()) == ".test" {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		limit -= file.Size()
		if limit < 0 {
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

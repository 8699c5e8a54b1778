package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// cache is root/VERSION[_VARIANT]/OS-ARCH/NAME. Names that start with a dot are its own.
type cache struct{ root string }

func (f Fetcher) cache() cache {
	root := filepath.Join(f.CacheDir, "kubernetes")
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return cache{root}
}

func (c cache) entry(r Release, name string) entry {
	dir := cmp.Or(r.Version, "unknown")
	if r.Variant != "" {
		dir += "_" + r.Variant
	}
	return entry(filepath.Join(c.root, dir, hostSuffix, name))
}

// lockOf returns the lock of a path in the cache. The kernel frees it when its
// holder dies. Lock files are never removed, which would let two hold one.
func (c cache) lockOf(path string) (*flock.Flock, error) {
	dir := filepath.Join(c.root, ".locks")
	file := filepath.Join(dir, fingerprint(strings.TrimPrefix(path, c.root)))
	return flock.New(file, flock.SetPermissions(0o644)), os.MkdirAll(dir, 0o755)
}

func (c cache) lock(ctx context.Context, path string, waiting func()) (*flock.Flock, error) {
	lock, err := c.lockOf(path)
	if err != nil {
		return nil, err
	}
	held, err := lock.TryLock()
	if !held && err == nil {
		waiting()
		_, err = lock.TryLockContext(ctx, 25*time.Millisecond)
	}
	return lock, err
}

// workDir holds what is not yet fit for the cache, on the same file system.
type workDir struct {
	path string
	lock *flock.Flock
}

func (c cache) newWorkDir() (workDir, error) {
	c.clearWork()
	path := filepath.Join(c.root, ".work", rand.Text())
	w := workDir{path, flock.New(path + ".lock")}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return workDir{}, err
	}
	// Locked before it exists, so that clearWork never finds it free.
	if err := w.lock.Lock(); err != nil {
		return workDir{}, err
	}
	return w, os.Mkdir(path, 0o700)
}

// clearWork removes the work directories of runs that were killed.
func (c cache) clearWork() {
	children, _ := os.ReadDir(filepath.Join(c.root, ".work"))
	for _, child := range children {
		if path := filepath.Join(c.root, ".work", child.Name()); child.IsDir() {
			w := workDir{path, flock.New(path + ".lock")}
			if free, _ := w.lock.TryLock(); free {
				w.remove()
			}
		}
	}
}

// remove leaves what it cannot remove to a later clearWork.
func (w workDir) remove() {
	if w.lock != nil {
		_ = os.RemoveAll(w.path)
		_ = os.Remove(w.lock.Path())
		_ = w.lock.Close()
	}
}

package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers"
)

const (
	// A superseded archive stays for a while, since a run that is still in Up may be about to load it.
	keepSuperseded = 30 * time.Minute
	keepUnused     = 7 * 24 * time.Hour
	// sourceLink dangles once the source is gone, as a temporary checkout soon is.
	sourceLink = "source"
)

// cache is the locked directory of one source. It holds that source's recent archives.
type cache struct {
	name string // the image's
	dir  string
	lock *flock.Flock
}

// lastBuild says which input gave which archive.
type lastBuild struct {
	Input, Digest, Arch, ArchiveStamp string
}

func openCache(ctx context.Context, root string, s Source, facts ...string) (*cache, error) {
	root, err := filepath.Abs(filepath.Join(root, "images"))
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, fingerprint(append(facts, s.Name, s.Origin(), s.Path, s.Target)...))
	// Lock files are never removed, which would let two hold one.
	c := &cache{s.Name, dir, flock.New(dir + ".lock")}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	if _, err := c.lock.TryLockContext(ctx, 25*time.Millisecond); err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(c.work()), os.MkdirAll(c.work(), 0o755)); err != nil {
		return nil, errors.Join(err, c.lock.Close())
	}
	source := cmp.Or(s.Go, s.Dockerfile, s.Archive, ".")
	_ = os.Symlink(source, filepath.Join(dir, sourceLink)) // it exists after the first time
	return c, nil
}

// work holds files until close, or the next open if this process is killed.
func (c *cache) work() string { return filepath.Join(c.dir, "work") }

func (c *cache) close() {
	_ = os.RemoveAll(c.work())
	_ = c.lock.Close()
	removeUnused(filepath.Dir(c.dir))
}

// image returns the archive of the last build if input is what it was then, and else packs a new one.
func (c *cache) image(ctx context.Context, input string, open func() (content, error)) (deployers.Image, error) {
	record := filepath.Join(c.dir, "last.json")
	var last lastBuild
	if data, err := os.ReadFile(record); err == nil && json.Unmarshal(data, &last) == nil && last.Input == input {
		if stamp, err := stampOf(c.archive(last.Digest)); err == nil && stamp == last.ArchiveStamp {
			return deployers.Image{Name: c.name, Archive: c.archive(last.Digest), Digest: last.Digest, Arch: last.Arch}, nil
		}
	}
	made, err := open()
	if err != nil {
		return deployers.Image{}, err
	}
	image := deployers.Image{Name: c.name, Arch: made.arch, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(made.config))}
	image.Archive = c.archive(image.Digest)
	packed := filepath.Join(c.work(), "packed.tar")
	if err := made.pack(ctx, withTag(LocalName(c.name, image.Digest)), packed); err != nil {
		return image, err
	}
	// The time of a superseded archive is when it was last the current one.
	_ = os.Chtimes(c.archive(last.Digest), time.Time{}, time.Now())
	if err := os.Rename(packed, image.Archive); err != nil {
		return image, err
	}
	c.removeSuperseded(image.Archive)
	stamp, err := stampOf(image.Archive)
	if err != nil {
		return image, err
	}
	data, err := json.Marshal(lastBuild{input, image.Digest, image.Arch, stamp})
	if err != nil {
		return image, err
	}
	return image, os.WriteFile(record, data, 0o644)
}

func (c *cache) archive(digest string) string {
	return filepath.Join(c.dir, strings.TrimPrefix(digest, "sha256:")+".tar")
}

func (c *cache) removeSuperseded(current string) {
	children, _ := os.ReadDir(c.dir)
	for _, child := range children {
		file := filepath.Join(c.dir, child.Name())
		if file != current && filepath.Ext(file) == ".tar" && olderThan(file, keepSuperseded) {
			_ = os.Remove(file)
		}
	}
}

// removeUnused goes by a directory's time, which each use changes by making its work directory.
func removeUnused(root string) {
	children, _ := os.ReadDir(root)
	for _, child := range slices.DeleteFunc(children, func(child os.DirEntry) bool { return !child.IsDir() }) {
		dir, keep := filepath.Join(root, child.Name()), keepUnused
		if !exists(filepath.Join(dir, sourceLink)) {
			keep = keepSuperseded
		}
		if exists(dir+".lock") && olderThan(dir, keep) {
			lock := flock.New(dir + ".lock")
			if free, _ := lock.TryLock(); free {
				_ = os.RemoveAll(dir)
			}
			_ = lock.Close()
		}
	}
}

func olderThan(file string, age time.Duration) bool {
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()) > age
}

// stampOf changes when a file of the cache is written or replaced. Unlike the time of its content, that of its inode cannot be set.
func stampOf(file string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return "", &fs.PathError{Op: "stat", Path: file, Err: err}
	}
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano()), nil
}

func digestOfFile(ctx context.Context, file string) (string, error) {
	opened, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	hash := sha256.New()
	err = (&limitedCopier{ctx, maxImage}).copy(hash, opened)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func fingerprint(facts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(facts, "\x00"))))
}

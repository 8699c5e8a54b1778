// Package snapshot tells whether anything in a file or a directory has changed. A snapshot is a digest of
// names, modes and contents. A cache of stamps spares it reading a file twice, so it costs one stat for each.
package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const (
	// MostFiles is the largest tree of which a snapshot is taken.
	MostFiles = 1_000_000
	// mostBytes is how much one snapshot reads. Further files are known by their stamps, which only errs towards a change.
	mostBytes = 1 << 30
	// settleTime is the coarsest tick of a file system's clock. A file can change twice within one, and keep its stamp.
	settleTime = 2 * time.Second
)

// ErrTooLarge is a tree of more than MostFiles.
var ErrTooLarge = fmt.Errorf("it holds more than %d files", MostFiles)

// Taker takes snapshots.
type Taker struct {
	// CacheDir, which may vanish, keeps the last snapshot of each path.
	CacheDir string
	// Skip lists directories to leave out, beside .git and run directories.
	Skip []string
}

// Snapshot is the state of a path, and of whatever its links lead to.
type Snapshot struct {
	// Digest is "" if the path does not exist.
	Digest string
	trees  []tree
}

// tree is what the cache holds for one path without links.
type tree struct {
	Path string
	Root node
}

// node is a file, a link or a directory.
type node struct {
	Name  string
	Stamp stamp
	// Settled says that the stamp was older than settleTime when Sum was made.
	Settled bool
	// Sum is the digest of the content or of the children, or a link's target.
	Sum string
	// Since is when the node last changed its Sum, in nanoseconds.
	Since    int64
	Children []node
}

// stamp cannot stay the same when a file changes, since no program can set Changed.
type stamp struct {
	Mode                    uint32
	Inode                   uint64
	Size, Modified, Changed int64
}

// Take returns the state of a path.
func (t Taker) Take(ctx context.Context, path string) (Snapshot, error) {
	w := &walk{ctx: ctx, began: time.Now()}
	w.workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, dir := range t.Skip {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			w.skip = append(w.skip, resolved)
		}
	}
	var s Snapshot
	digest := sha256.New()
	for pending := []string{path}; len(pending) > 0; pending = pending[1:] {
		resolved, err := filepath.EvalSymlinks(pending[0])
		if err != nil || slices.ContainsFunc(s.trees, func(had tree) bool { return Within(resolved, had.Path) }) {
			continue // a link that leads nowhere is known by its target
		}
		now := t.takeTree(w, resolved)
		if err := w.failure(); err != nil {
			return Snapshot{}, fmt.Errorf("%s: %w", path, err)
		}
		s.trees = append(s.trees, now)
		fmt.Fprintf(digest, "%o %q\n", now.Root.Stamp.Mode, now.Root.Sum)
		pending = append(pending, w.takeLinks()...)
	}
	if len(s.trees) > 0 {
		s.Digest = hex.EncodeToString(digest.Sum(nil))
	}
	return s, nil
}

func (t Taker) takeTree(w *walk, path string) tree {
	file := filepath.Join(t.CacheDir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(path))))
	last := readCache(file)
	now := tree{Path: path, Root: node{Name: path}}
	w.changed.Store(false)
	w.visit(unix.AT_FDCWD, "", &now.Root, &last.Root)
	if w.changed.Load() && w.failure() == nil {
		_ = writeCache(file, now) // without it, the files are read again
	}
	return now
}

// readCache returns an empty tree in place of one that is missing or damaged.
func readCache(file string) (last tree) {
	data, err := os.ReadFile(file)
	if err != nil || len(data) < crc32.Size {
		return tree{}
	}
	sum, encoded := binary.BigEndian.Uint32(data), data[crc32.Size:]
	if sum != crc32.ChecksumIEEE(encoded) || gob.NewDecoder(bytes.NewReader(encoded)).Decode(&last) != nil {
		return tree{}
	}
	return last
}

func writeCache(file string, now tree) error {
	var encoded bytes.Buffer
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), gob.NewEncoder(&encoded).Encode(now)); err != nil {
		return err
	}
	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(encoded.Bytes()))
	return atomicfile.Write(file, append(sum, encoded.Bytes()...), 0o600)
}

// ChangedSince returns the files whose content is newer than a time, for a message. It cannot know those that were removed.
func (s Snapshot) ChangedSince(then time.Time) (paths []string) {
	var collect func(dir string, n node)
	collect = func(dir string, n node) {
		path := filepath.Join(dir, n.Name)
		if !n.isDir() && n.Since >= then.UnixNano() {
			paths = append(paths, path)
		}
		for _, child := range n.Children {
			collect(path, child)
		}
	}
	for _, one := range s.trees {
		collect("", one.Root)
	}
	return paths
}

// Within reports whether a path is dir, or lies below it. Both are clean.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

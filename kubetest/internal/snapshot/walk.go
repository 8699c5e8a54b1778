package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// walk is one call of Take. It visits directories side by side.
type walk struct {
	ctx   context.Context
	began time.Time
	skip  []string

	workers      errgroup.Group
	files, bytes atomic.Int64
	// changed says that the cache is out of date.
	changed atomic.Bool

	mu    sync.Mutex
	links []string
}

func (w *walk) failure() error {
	if w.files.Load() > MostFiles {
		return ErrTooLarge
	}
	return context.Cause(w.ctx)
}

// takeLinks returns, in order, the links that were met since the last call.
func (w *walk) takeLinks() []string {
	links := slices.Sorted(slices.Values(w.links))
	w.links = nil
	return links
}

func (n *node) isDir() bool { return n.Stamp.Mode&unix.S_IFMT == unix.S_IFDIR }

// visit fills in a node that has its name, and lies in dir, which is open as parent.
// last is what the cache has of it. A node that is gone or left out keeps the mode 0.
func (w *walk) visit(parent int, dir string, n, last *node) {
	var stat unix.Stat_t
	if unix.Fstatat(parent, n.Name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	mode := uint32(stat.Mode) //nolint:unconvert // it is narrower on darwin
	n.Stamp = stamp{Mode: mode, Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
	switch kind := mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR:
		w.visitDir(filepath.Join(dir, n.Name), n, last, dir == "")
	case kind == unix.S_IFLNK:
		path := filepath.Join(dir, n.Name)
		n.Sum, _ = os.Readlink(path) // it is gone, which the next snapshot sees
		w.mu.Lock()
		w.links = append(w.links, path)
		w.mu.Unlock()
	case kind != unix.S_IFREG: // a pipe or a device is known by its mode
	case last.Settled && last.Stamp == n.Stamp:
		n.Sum, n.Settled = last.Sum, true
	default:
		n.Sum = w.read(filepath.Join(dir, n.Name), n.Stamp)
		n.Settled = n.Stamp.Changed < w.began.Add(-settleTime).UnixNano()
	}
	n.Since = last.Since
	if n.Sum != last.Sum || n.Stamp.Mode != last.Stamp.Mode {
		n.Since = n.Stamp.Changed
	}
	if n.Stamp.Mode != 0 && (n.Sum != last.Sum || n.Settled != last.Settled || !n.isDir() && n.Stamp != last.Stamp) {
		w.changed.Store(true)
	}
}

// read returns the digest of a file's content or, if that cannot be had, its stamp.
func (w *walk) read(path string, s stamp) string {
	if s.Size > mostBytes || w.bytes.Add(s.Size) > mostBytes || w.failure() != nil {
		return fmt.Sprint(s)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Sprint(s)
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.CopyN(digest, file, s.Size); err != nil {
		return fmt.Sprint(s)
	}
	return string(digest.Sum(nil))
}

func (w *walk) visitDir(path string, n, last *node, isRoot bool) {
	dir, err := os.Open(path)
	if err != nil {
		n.Sum = fmt.Sprint(n.Stamp) // no step can read it either
		return
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(-1) // likewise
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" })
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	w.files.Add(int64(len(entries)))
	if !isRoot && (slices.Contains(w.skip, path) || isRunDir(entries)) || w.failure() != nil {
		n.Stamp = stamp{}
		return
	}

	var visiting sync.WaitGroup
	n.Children = make([]node, len(entries))
	descriptor := int(dir.Fd())
	for i, entry := range entries {
		child, before := &n.Children[i], last.child(entry.Name())
		child.Name = entry.Name()
		if !entry.IsDir() {
			w.visit(descriptor, path, child, before)
			continue
		}
		visiting.Add(1)
		visit := func() error {
			defer visiting.Done()
			w.visit(descriptor, path, child, before)
			return nil
		}
		if !w.workers.TryGo(visit) {
			_ = visit()
		}
	}
	visiting.Wait()

	n.Children = slices.DeleteFunc(n.Children, func(child node) bool { return child.Stamp.Mode == 0 })
	if !isRoot && len(entries) > 0 && len(n.Children) == 0 { // it only leads to what is left out
		n.Stamp = stamp{}
		return
	}
	n.Sum = sumOf(n.Children)
}

// child returns an empty node if there is none of that name.
func (n *node) child(name string) *node {
	at, found := slices.BinarySearchFunc(n.Children, name, func(child node, name string) int { return strings.Compare(child.Name, name) })
	if !found {
		return new(node)
	}
	return &n.Children[at]
}

func sumOf(children []node) string {
	text := make([]byte, 0, 64*len(children))
	for _, child := range children {
		text = append(append(text, child.Name...), 0)
		text = binary.BigEndian.AppendUint32(text, child.Stamp.Mode)
		text = append(binary.AppendUvarint(text, uint64(len(child.Sum))), child.Sum...)
	}
	sum := sha256.Sum256(text)
	return string(sum[:])
}

// isRunDir reports whether sorted entries are those of a run directory.
func isRunDir(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		_, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
		return found
	}
	return has("events.jsonl") && has("result.json") && has("junit_runner.xml")
}

package release

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// Item is a binary or a tarball in the cache.
type Item struct {
	Version  string    `json:"version"`
	Name     string    `json:"name"`
	Path     string    `json:"path"`
	Source   Source    `json:"source"`
	Size     int64     `json:"size"`
	LastUsed time.Time `json:"lastUsed"`
	Damaged  bool      `json:"damaged"`
}

// List returns what the cache holds, having checked every byte of it.
func (f Fetcher) List(ctx context.Context) ([]Item, error) {
	root := f.cache().root
	matches, err := fs.Glob(os.DirFS(root), "[^.]*/*-*/[^.]*")
	if err != nil {
		return nil, err
	}
	items := []Item{}
	for _, match := range matches {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		// Whatever else somebody keeps here is not ours to list or remove.
		version, _, _ := strings.Cut(path.Dir(path.Dir(match)), "_")
		name := path.Base(match)
		if (CheckNames(name) == nil || strings.HasPrefix(name, "kubernetes") && isTarball(name)) &&
			(isVersion(version) || version == "unknown") {
			items = append(items, entry(filepath.Join(root, match)).item(version))
		}
	}
	return items, nil
}

func (e entry) item(version string) Item {
	rec, err := e.readRecord()
	item := Item{
		Version: version, Name: filepath.Base(string(e)), Path: string(e), Source: rec.Source, Damaged: err != nil || e.verify(rec) != nil,
	}
	if info, err := os.Stat(string(e)); err == nil {
		item.Size = info.Size()
	}
	if info, err := os.Stat(e.recordPath()); err == nil {
		item.LastUsed = info.ModTime()
	}
	return item
}

// Prune removes, and returns, what is damaged or has not been used for the given
// time; 0 removes everything. It leaves alone what another run is fetching.
func (f Fetcher) Prune(ctx context.Context, unusedFor time.Duration) ([]Item, error) {
	items, err := f.List(ctx)
	if err != nil {
		return nil, err
	}
	c := f.cache()
	c.clearWork()
	removed := []Item{}
	for _, item := range items {
		if !item.Damaged && unusedFor > 0 && time.Since(item.LastUsed) < unusedFor {
			continue
		}
		gone, removeErr := c.evict(item)
		if err = errors.Join(err, removeErr); gone {
			removed = append(removed, item)
		}
	}
	return removed, classify(ctx, err)
}

func (c cache) evict(item Item) (bool, error) {
	lock, err := c.lockOf(item.Path)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	e := entry(item.Path)
	if item.Damaged && !e.item(item.Version).Damaged {
		return false, nil // another run has replaced it since
	}
	if err := e.remove(); err != nil {
		return false, err
	}
	_ = os.RemoveAll(filepath.Join(c.root, ".path", fingerprint(item.Path)))
	if platform := filepath.Dir(item.Path); os.Remove(platform) == nil {
		_ = os.Remove(filepath.Dir(platform))
	}
	return true, nil
}

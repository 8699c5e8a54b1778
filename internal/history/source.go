package history

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/rundir"
)

// source has the runs. Its paths are separated by slashes.
type source interface {
	// list returns the names in a directory. That of a directory ends in a slash.
	list(ctx context.Context, dir string) ([]string, error)
	open(ctx context.Context, name string) (io.ReadCloser, error)
}

func inBucket(address string) bool { return strings.HasPrefix(address, "gs://") }

// Store is the part of a bucket.Store that reads.
type Store interface {
	Open(ctx context.Context, at bucket.URL) (content io.ReadCloser, size int64, err error)
	List(ctx context.Context, dir bucket.URL) ([]string, error)
}

type bucketSource struct{ store Store }

func (b bucketSource) list(ctx context.Context, dir string) ([]string, error) {
	at, err := bucket.Parse(dir)
	if err != nil {
		return nil, err
	}
	return b.store.List(ctx, at)
}

func (b bucketSource) open(ctx context.Context, name string) (io.ReadCloser, error) {
	at, err := bucket.Parse(name)
	if err != nil {
		return nil, err
	}
	content, _, err := b.store.Open(ctx, at)
	return content, err
}

// disk follows a link only to a run directory, and lists each directory once.
type disk struct{ listed sync.Map }

func (d *disk) list(_ context.Context, dir string) (names []string, err error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	if _, again := d.listed.LoadOrStore(resolved, true); again {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || entry.Type() == fs.ModeSymlink && rundir.HoldsRun(filepath.Join(dir, name)) {
			name += "/"
		}
		names = append(names, name)
	}
	return names, err
}

func (*disk) open(_ context.Context, name string) (io.ReadCloser, error) { return os.Open(name) }

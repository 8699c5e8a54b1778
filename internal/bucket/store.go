// Package bucket publishes files to an object store, without knowing whose it is.
package bucket

import (
	"context"
	"io"
)

// Store is an object store. It retries what is worth retrying, so its errors
// are final. It is safe for concurrent use.
type Store interface {
	// Ready says why Put could not work, such as for want of credentials. It stores nothing.
	Ready(ctx context.Context) error
	// Put creates or replaces an object, and fails unless the store holds exactly content.
	Put(ctx context.Context, object Object, content *io.SectionReader) error
	// Open reads an object. An absent one is fs.ErrNotExist.
	Open(ctx context.Context, at URL) (content io.ReadCloser, size int64, err error)
	// List returns the sorted names directly below dir. That of a directory ends in a slash.
	List(ctx context.Context, dir URL) ([]string, error)
}

// Object is where content goes and how it is served.
type Object struct {
	URL         URL
	ContentType string
	// Mutable objects, such as markers, are served with caching turned off.
	Mutable bool
	// New objects replace none: Put fails with fs.ErrExist.
	New      bool
	Metadata map[string]string
}

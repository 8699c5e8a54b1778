// Package gcs is the store behind gs:// addresses. A main of your own passes [New]
// to app.Program to support them.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"github.com/kubetest/kubetest/internal/bucket"
)

// New returns a store that uses Google's application default credentials, or
// none if STORAGE_EMULATOR_HOST is set. It does no work until it is first used.
func New() bucket.Store { return newStore(200*time.Millisecond, 15*time.Second) }

func newStore(backoff, stall time.Duration) *store {
	return &store{signedIn: lazily(), anonymous: lazily(option.WithoutAuthentication()), backoff: backoff, stall: stall}
}

type store struct {
	signedIn, anonymous connect
	backoff, stall      time.Duration
}

func (s *store) Ready(ctx context.Context) error {
	_, err := s.signedIn(ctx)
	return err
}

func (s *store) Put(ctx context.Context, object bucket.Object, content *io.SectionReader) error {
	client, err := s.signedIn(ctx)
	if err != nil {
		return err
	}
	handle := client.Bucket(object.URL.Bucket).Object(object.URL.Path)
	if object.New {
		handle = handle.If(storage.Conditions{DoesNotExist: true})
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err = io.Copy(sum, &feed{ctx, io.NewSectionReader(content, 0, content.Size()), func() {}}); err == nil {
		err = s.retry(ctx, func(ctx context.Context, alive func()) error {
			ctx, abandon := context.WithCancel(ctx)
			defer abandon()
			w := handle.NewWriter(ctx)
			w.ChunkSize = 0 // one streamed request, with no buffer
			w.ContentType, w.Metadata = object.ContentType, object.Metadata
			w.CRC32C, w.SendCRC32C = sum.Sum32(), true
			if object.Mutable {
				w.CacheControl = "no-cache, max-age=0"
			}
			if _, err := io.Copy(w, &feed{ctx, io.NewSectionReader(content, 0, content.Size()), alive}); err != nil {
				return err
			}
			if err := w.Close(); err != nil {
				return err
			}
			if got := w.Attrs(); got.CRC32C != sum.Sum32() || got.Size != content.Size() {
				return errors.New("what was stored does not match its checksum")
			}
			return nil
		})
	}
	if answer, ok := errors.AsType[*googleapi.Error](err); ok && answer.Code == http.StatusPreconditionFailed {
		err = fs.ErrExist
	}
	if err != nil {
		return fmt.Errorf("put %s: %w", object.URL, err)
	}
	return nil
}

func (s *store) Open(ctx context.Context, at bucket.URL) (io.ReadCloser, int64, error) {
	var reader *storage.Reader
	err := s.read(ctx, at.Bucket, func(ctx context.Context, from *storage.BucketHandle, _ func()) (err error) {
		reader, err = from.Object(at.Path).NewReader(ctx)
		return err
	})
	if errors.Is(err, storage.ErrObjectNotExist) {
		return nil, 0, &fs.PathError{Op: "open", Path: at.String(), Err: fs.ErrNotExist}
	}
	if err != nil {
		return nil, 0, err
	}
	return reader, reader.Remain(), nil
}

func (s *store) List(ctx context.Context, dir bucket.URL) ([]string, error) {
	query := &storage.Query{Prefix: strings.TrimPrefix(dir.Path+"/", "/"), Delimiter: "/"}
	var names []string
	err := s.read(ctx, dir.Bucket, func(ctx context.Context, from *storage.BucketHandle, alive func()) error {
		names = nil
		for entries := from.Objects(ctx, query); ; alive() {
			entry, err := entries.Next()
			if errors.Is(err, iterator.Done) {
				return nil
			}
			if err != nil {
				return err
			}
			// An entry has a name or a prefix. The console makes an object that is named as its folder.
			if name := strings.TrimPrefix(entry.Name+entry.Prefix, query.Prefix); name != "" {
				names = append(names, name)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", dir, err)
	}
	slices.Sort(names)
	return names, nil
}

// feed reads until its context ends, and reports each read.
type feed struct {
	ctx   context.Context
	from  io.Reader
	alive func()
}

func (f *feed) Read(p []byte) (int, error) {
	if f.ctx.Err() != nil {
		return 0, context.Cause(f.ctx)
	}
	f.alive()
	return f.from.Read(p)
}

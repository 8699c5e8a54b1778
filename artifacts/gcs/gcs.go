// Package gcs is the store behind gs:// addresses. A main of your own passes [New]
// to app.Program to support them, or leaves it out to build without Google's SDK.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"
	"time"

	"cloud.google.com/go/storage"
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

type connect func(context.Context) (*storage.Client, error)

// lazily makes one client for all callers. The search for credentials cannot be
// cancelled, so a caller that must leave does so without it.
func lazily(options ...option.ClientOption) connect {
	var client *storage.Client
	var err error
	made := make(chan struct{})
	start := sync.OnceFunc(func() {
		go func() {
			defer close(made)
			if client, err = storage.NewClient(context.Background(), append(options, storage.WithJSONReads())...); err == nil {
				// The library would not retry a stall or a checksum that does not match.
				client.SetRetry(storage.WithPolicy(storage.RetryNever))
			}
		}()
	})
	return func(ctx context.Context) (*storage.Client, error) {
		start()
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-made:
		}
		if err != nil {
			return nil, fmt.Errorf("sign in to Google Cloud Storage (set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login): %w", err)
		}
		return client, nil
	}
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
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err = io.Copy(sum, &feed{ctx, io.NewSectionReader(content, 0, content.Size()), func() {}}); err == nil {
		err = s.retry(ctx, func(ctx context.Context, alive func()) error {
			ctx, abandon := context.WithCancel(ctx)
			defer abandon()
			w := client.Bucket(object.URL.Bucket).Object(object.URL.Path).NewWriter(ctx)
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
	if err != nil {
		return fmt.Errorf("put %s: %w", object.URL, err)
	}
	return nil
}

func (s *store) Open(ctx context.Context, at bucket.URL) (io.ReadCloser, int64, error) {
	client, signInErr := s.signedIn(ctx)
	if signInErr != nil {
		var err error
		if client, err = s.anonymous(ctx); err != nil { // the bucket may be public
			return nil, 0, err
		}
	}
	var reader *storage.Reader
	err := s.retry(ctx, func(ctx context.Context, _ func()) (err error) {
		reader, err = client.Bucket(at.Bucket).Object(at.Path).NewReader(ctx)
		return err
	})
	switch {
	case errors.Is(err, storage.ErrObjectNotExist):
		return nil, 0, &fs.PathError{Op: "open", Path: at.String(), Err: fs.ErrNotExist}
	case err != nil:
		return nil, 0, errors.Join(err, signInErr)
	}
	return reader, reader.Remain(), nil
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

// Package gcs is the store behind gs:// addresses. A main of your own passes [New]
// to app.Program to support them.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/internal/bucket"
)

// New returns a store that uses Google's application default credentials, or
// none if STORAGE_EMULATOR_HOST is set. It does no work until it is first used.
func New() bucket.Store { return newStore(200*time.Millisecond, 15*time.Second) }

func newStore(backoff, stall time.Duration) *store {
	return &store{connect: lazily(), backoff: backoff, stall: stall}
}

type store struct {
	connect        func(context.Context) (client, error)
	backoff, stall time.Duration
}

func (s *store) Ready(ctx context.Context) error {
	_, err := s.connect(ctx)
	return err
}

func (s *store) Put(ctx context.Context, object bucket.Object, content *io.SectionReader) error {
	client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	sum := newChecksum()
	if _, err = io.Copy(sum, &feed{ctx, io.NewSectionReader(content, 0, content.Size()), func() {}}); err == nil {
		want := metadata{Name: object.URL.Path, ContentType: object.ContentType, Metadata: object.Metadata, CRC32C: sum.String()}
		if object.Mutable {
			want.CacheControl = "no-cache, max-age=0"
		}
		err = s.retry(ctx, func(ctx context.Context, alive func()) error {
			got, err := client.upload(ctx, object.URL.Bucket, want, &feed{ctx, io.NewSectionReader(content, 0, content.Size()), alive}, content.Size())
			if err == nil && (got.CRC32C != want.CRC32C || got.Size != content.Size()) {
				return errors.New("what was stored does not match its checksum")
			}
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("put %s: %w", object.URL, err)
	}
	return nil
}

func (s *store) Open(ctx context.Context, at bucket.URL) (content io.ReadCloser, size int64, err error) {
	client, signInErr := s.connect(ctx) // the bucket may be public
	err = s.retry(ctx, func(ctx context.Context, _ func()) (err error) {
		content, size, err = client.download(ctx, at)
		return err
	})
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok && refusal.Code == http.StatusNotFound {
		return nil, 0, &fs.PathError{Op: "open", Path: at.String(), Err: fs.ErrNotExist}
	}
	if err != nil {
		return nil, 0, errors.Join(err, signInErr)
	}
	return content, size, nil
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

package gcs

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"cloud.google.com/go/storage"
	"google.golang.org/api/option"
)

const signInRemedy = "set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login"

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
				// The library would not retry a stall, or a checksum that does not match.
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
			return nil, fmt.Errorf("sign in to Google Cloud Storage (%s): %w", signInRemedy, err)
		}
		return client, nil
	}
}

// reading is one attempt to read a bucket. It calls alive whenever it gets on.
type reading func(ctx context.Context, from *storage.BucketHandle, alive func()) error

// read retries a call that reads a bucket. Without credentials it is anonymous, since the bucket may be public.
func (s *store) read(ctx context.Context, name string, call reading) error {
	client, signInErr := s.signedIn(ctx)
	if signInErr != nil {
		var err error
		if client, err = s.anonymous(ctx); err != nil {
			return err
		}
	}
	err := s.retry(ctx, func(ctx context.Context, alive func()) error { return call(ctx, client.Bucket(name), alive) })
	if err != nil {
		return errors.Join(err, signInErr)
	}
	return nil
}

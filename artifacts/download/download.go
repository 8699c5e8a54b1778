// Package download fetches files from servers that fail now and then. It
// retries, resumes broken bodies, and hands over only what matches its checksum.
// It is exported for the runner; other projects use "kubetest fetch".
package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"
)

// ErrNotFound is a file that the server says it does not have.
var ErrNotFound = errors.New("not found")

var errUnreachable = errors.New("unreachable")

const maxFile = 4 << 30

// Client downloads files. Its zero value works, and it is safe for concurrent use.
type Client struct {
	// Log gets an Info line for each retry, and a Warn for a long Retry-After.
	Log *slog.Logger
	// Progress is told how much of a file has arrived; total is -1 if unknown.
	// Its last call for a file, whatever the outcome, has done == total.
	Progress func(name string, done, total int64)
	// Transport replaces the default, which honours HTTPS_PROXY and its kin.
	Transport http.RoundTripper
	// Impatient gives up on an unreachable server at once, for a caller that has another.
	Impatient bool
	// MaxText is the largest document that Text takes, in whole MiB (default 1).
	MaxText int

	// attempts is how many failures end a download (default 12). A body that
	// breaks off further on than the one before is not counted.
	attempts int
	// backoff is the first pause (default 100 ms). It doubles up to 50 times that.
	backoff time.Duration
	// stall is how long a server may stay silent (default 15 s).
	stall time.Duration
}

// Text returns a document. One that check refuses is taken to be
// garbled and asked for again, until the same answer has come five times running.
func (c Client) Text(ctx context.Context, address string, check func(text string) error) (string, error) {
	s := c.open(address)
	defer s.close()
	text, err := s.text(ctx, address, check)
	return text, describe(ctx, address, err)
}

func (s *session) text(ctx context.Context, address string, check func(string) error) (string, error) {
	previous, repeats := "", 0
	for {
		text, err := s.read(ctx, address)
		if err == nil {
			if err = check(text); err == nil {
				return text, nil
			}
			if text != previous {
				previous, repeats = text, 0
			}
			if repeats++; repeats == 5 {
				return "", err
			}
		}
		if err := s.pause(ctx, err); err != nil {
			return "", err
		}
	}
}

func (s *session) read(ctx context.Context, address string) (string, error) {
	// Caches on the way have served markers that were long out of date.
	response, err := s.get(ctx, address, http.Header{"Cache-Control": {"no-cache"}})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("unexpected answer %s", response.Status)
	}
	limit := cmp.Or(s.MaxText, 1)
	data, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)<<20+1))
	if len(data) > limit<<20 {
		return "", final{fmt.Errorf("larger than the limit of %d MiB", limit)}
	}
	return string(data), err
}

// describe names the address, without its password, and prefers the context's cause.
func describe(ctx context.Context, address string, err error) error {
	if err == nil {
		return nil
	}
	if u, parseErr := url.Parse(address); parseErr == nil {
		address = u.Redacted()
	}
	return fmt.Errorf("get %s: %w", address, cmp.Or(context.Cause(ctx), err))
}

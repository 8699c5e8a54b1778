package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const longestRetryAfter = 2 * time.Minute

// final is a failure that another attempt would not mend.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// session is one download. Failures before the headers, which retryablehttp
// retries, and failures after them, which we do, share one count.
type session struct {
	Client
	name      string
	http      *retryablehttp.Client
	close     func()
	failures  int
	connected atomic.Bool
}

func (c Client) open(address string) *session {
	c.attempts = cmp.Or(c.attempts, 12)
	c.backoff = cmp.Or(c.backoff, 100*time.Millisecond)
	c.stall = cmp.Or(c.stall, 15*time.Second)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Progress == nil {
		c.Progress = func(string, int64, int64) {}
	}
	s := &session{Client: c, name: path.Base(address), close: func() {}}
	if s.Transport == nil {
		connect := 15 * time.Second
		if c.Impatient {
			connect = 6 * time.Second // enough for one lost DNS query
		}
		transport := &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: connect}).DialContext,
			TLSHandshakeTimeout:   2 * connect,
			ResponseHeaderTimeout: c.stall,
			DisableCompression:    true, // offsets and checksums are of the stored bytes
		}
		s.Transport, s.close = transport, transport.CloseIdleConnections
	}
	s.http = &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: watched{s.Transport, c.stall}},
		RetryMax:     c.attempts,
		CheckRetry:   s.shouldRetry,
		Backoff:      func(_, _ time.Duration, _ int, r *http.Response) time.Duration { return s.delay(r) },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	return s
}

// get returns a response whose status is 200, 206 or 416. Its errors are final.
func (s *session) get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { s.connected.Store(true) }})
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, final{withoutURL(err)}
	}
	request.Header = header
	request.Header.Set("User-Agent", "kubetest")
	response, err := s.http.Do(request)
	if err != nil {
		if response != nil {
			_ = response.Body.Close()
		}
		return nil, final{err}
	}
	return response, nil
}

func (s *session) shouldRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	retry, _ := retryablehttp.DefaultRetryPolicy(ctx, response, err)
	if err != nil {
		err = withoutURL(err)
		if !s.connected.Load() && (!retry || s.failures+1 >= s.dials(err)) {
			return false, fmt.Errorf("%w: %w", errUnreachable, err)
		}
	} else {
		switch response.StatusCode {
		case http.StatusOK, http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
			return false, nil
		case http.StatusNotFound, http.StatusGone:
			return false, ErrNotFound
		case http.StatusRequestTimeout:
			retry = true
		}
		err = errors.New(response.Status)
	}
	if retry {
		err = s.count(err)
	}
	return err == nil, err
}

// dials is how often to try a server that has never accepted a connection.
func (s *session) dials(err error) int {
	switch {
	case !s.Impatient:
		return min(6, s.attempts)
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.EOF):
		return 3 // somebody is there, and dropped the handshake
	default:
		return 1
	}
}

// count records a failure, and returns it if it is one too many.
func (s *session) count(err error) error {
	if s.failures++; s.failures >= s.attempts {
		return fmt.Errorf("gave up after %d attempts: %w", s.failures, err)
	}
	s.Log.Info(fmt.Sprintf("retrying %s: %v", s.name, err))
	return nil
}

// pause waits before the attempt that follows err, or returns why there is none.
func (s *session) pause(ctx context.Context, err error) error {
	if _, ok := errors.AsType[final](err); ok || ctx.Err() != nil {
		return err
	}
	if err := s.count(err); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(s.delay(nil)):
		return nil
	}
}

// delay is the exponential backoff, half of it random, on top of any Retry-After.
func (s *session) delay(response *http.Response) time.Duration {
	step := retryablehttp.DefaultBackoff(s.backoff, 50*s.backoff, s.failures-1, nil)
	asked := min(max(retryablehttp.DefaultBackoff(0, 0, 0, response), 0), longestRetryAfter)
	if asked >= 5*time.Second {
		s.Log.Warn(fmt.Sprintf("the server of %s is busy; waiting %v, as it asks", s.name, asked.Round(time.Second)))
	}
	return asked + step/2 + rand.N(step/2+1)
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

package gcs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
)

const attempts = 10

// retry repeats attempt with a growing, jittered pause. An attempt that does not
// call alive for a while is cancelled; each gets longer, in case the line is just
// slow. The context of the one that succeeds stays alive, for a body to be read under.
func (s *store) retry(ctx context.Context, attempt func(ctx context.Context, alive func()) error) error {
	for n := 1; ; n++ {
		patience := time.Duration(n) * s.stall
		attemptCtx, cancel := context.WithCancel(ctx)
		watchdog := time.AfterFunc(patience, cancel)
		err := attempt(attemptCtx, func() { watchdog.Reset(patience) })
		watchdog.Stop()
		if attemptCtx.Err() != nil {
			err = fmt.Errorf("no answer for %v", patience)
		}
		if err == nil {
			return nil
		}
		cancel()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !transient(err):
			return err
		case n == attempts:
			return fmt.Errorf("gave up after %d attempts: %w", n, err)
		}
		step := s.backoff << min(n-1, 4)
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last failure: %w", context.Cause(ctx), err)
		case <-time.After(step/2 + rand.N(step/2+1)):
		}
	}
}

// transient is true of everything but a refusal by the server or by our own disk.
func transient(err error) bool {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		garbled := answer.Code == http.StatusBadRequest && strings.Contains(strings.ToUpper(answer.Error()), "CRC32C")
		return garbled || storage.ShouldRetry(answer)
	}
	_, local := errors.AsType[*fs.PathError](err)
	return !local && !errors.Is(err, storage.ErrObjectNotExist)
}

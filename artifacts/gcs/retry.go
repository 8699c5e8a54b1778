package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"k8s.io/apimachinery/pkg/util/wait"
)

const attempts = 10

// retry repeats attempt with a growing, jittered pause. An attempt that does not
// call alive for a while is cancelled; each gets longer, in case the line is just
// slow. The context of the one that succeeds stays alive, for a body to be read under.
func (s *store) retry(ctx context.Context, attempt func(ctx context.Context, alive func()) error) error {
	var last error
	n := 0
	pauses := wait.Backoff{Duration: s.backoff / 2, Factor: 2, Jitter: 1, Steps: attempts, Cap: 8 * s.backoff}
	err := pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		n++
		switch last = unlessStalled(ctx, time.Duration(n)*s.stall, attempt); {
		case last == nil || !transient(last):
			return true, last
		case n == attempts:
			return true, fmt.Errorf("gave up after %d attempts: %w", n, last)
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; last failure: %w", context.Cause(ctx), last)
	}
	return err
}

func unlessStalled(ctx context.Context, patience time.Duration, attempt func(ctx context.Context, alive func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer for %v", patience)) })
	err := attempt(ctx, func() { watchdog.Reset(patience) })
	watchdog.Stop()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		cancel(err)
	}
	return err
}

// transient is true of everything but a refusal by the server or by our own disk.
func transient(err error) bool {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		garbled := answer.Code == http.StatusBadRequest && strings.Contains(strings.ToUpper(answer.Error()), "CRC32C")
		return garbled || storage.ShouldRetry(answer)
	}
	_, local := errors.AsType[*fs.PathError](err)
	return !local && !errors.Is(err, storage.ErrObjectNotExist) && !errors.Is(err, storage.ErrBucketNotExist)
}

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

	"github.com/kubetest/kubetest/internal/retry"
)

const attempts = 10

// retry repeats attempt with a growing, jittered pause. An attempt that does not
// call alive for a while is cancelled; each gets longer, in case the line is just
// slow. The context of the one that succeeds stays alive, for a body to be read under.
func (s *store) retry(ctx context.Context, attempt func(ctx context.Context, alive func()) error) error {
	policy := retry.Policy{Attempts: attempts, Pause: s.backoff / 2, Longest: 8 * s.backoff, Transient: transient}
	return policy.Do(ctx, func(n int) error { return unlessStalled(ctx, time.Duration(n)*s.stall, attempt) })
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

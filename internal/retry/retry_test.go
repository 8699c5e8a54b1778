package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestDo(t *testing.T) {
	busy, refused, stop := errors.New("busy"), errors.New("refused"), errors.New("stopped")
	for want, answers := range map[string][]error{
		"<nil>":                          {busy, busy, nil},
		"refused":                        {busy, refused},
		"gave up after 3 attempts: busy": {busy, busy, busy},
		"stopped":                        {stop},
		"stopped; last saw: busy":        {busy, stop},
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		calls := 0
		policy := Policy{Attempts: 3, Pause: time.Microsecond, Transient: func(err error) bool { return errors.Is(err, busy) }}
		err := policy.Do(ctx, func(n int) error {
			calls++
			if errors.Is(answers[n-1], stop) {
				cancel(stop)
				return ctx.Err()
			}
			return answers[n-1]
		})
		cancel(nil)
		if fmt.Sprint(err) != want || calls != len(answers) {
			t.Errorf("after %d calls: %v; want %d and %s", calls, err, len(answers), want)
		}
	}
}

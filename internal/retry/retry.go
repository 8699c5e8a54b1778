// Package retry repeats a call that has failed.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Policy says which failures are worth another attempt, how many, and when.
type Policy struct {
	// Attempts is at least 1.
	Attempts int
	// Pause doubles after each attempt, up to Longest. Each pause is stretched at random, to at most twice its length.
	Pause, Longest time.Duration
	// Transient, if set, accepts the errors that are worth another attempt. Nil accepts all.
	Transient func(error) bool
}

// Do calls attempt, with a number from 1, until it succeeds. If ctx ends, the error wraps its cause.
func (p Policy) Do(ctx context.Context, attempt func(n int) error) error {
	pauses := wait.Backoff{Duration: p.Pause, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: max(p.Pause, p.Longest)}
	var last error
	for n := 1; ctx.Err() == nil; n++ {
		err := attempt(n)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil && last == nil && errors.Is(err, context.Cause(ctx)):
			return err
		case ctx.Err() != nil:
			continue // the failure before it says more
		case p.Attempts <= 1 || p.Transient != nil && !p.Transient(err):
			return err
		case n == p.Attempts:
			return fmt.Errorf("gave up after %d attempts: %w", n, err)
		}
		last = err
		select {
		case <-ctx.Done():
		case <-time.After(pauses.Step()):
		}
	}
	if last != nil {
		return fmt.Errorf("%w; last saw: %s", context.Cause(ctx), last.Error())
	}
	return context.Cause(ctx)
}

package kube

import (
	"context"
	"fmt"
	"time"
)

const (
	shortestPause = 10 * time.Millisecond
	longestPause  = 2 * time.Second
	// attemptTime ends a request to a server that accepts and never answers.
	attemptTime = time.Minute
)

// Until polls check until it returns nil. When ctx ends first, the error wraps
// the context's cause and quotes the last thing that check complained of.
func Until(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	for began := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		asked := time.Now()
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		// Polling adds a few percent to a wait, and leaves a busy server room to work.
		pause := max(time.Since(began)/100, min(2*time.Since(asked), time.Since(began)/10))
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w; last saw: %s", what, context.Cause(ctx), last.Error())
		case <-time.After(min(max(pause, shortestPause), longestPause)):
		}
	}
}

package kube

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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
	var took time.Duration
	began := time.Now()
	// Polling adds a few percent to a wait, and leaves a busy server room to work.
	pause := wait.DelayFunc(func() time.Duration {
		waited := time.Since(began)
		return min(max(waited/100, min(2*took, waited/10), shortestPause), longestPause)
	})
	err := pause.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		defer cancel()
		asked := time.Now()
		err := check(attempt)
		if took = time.Since(asked); last == nil || ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w; last saw: %s", what, context.Cause(ctx), last.Error())
	}
	return nil
}

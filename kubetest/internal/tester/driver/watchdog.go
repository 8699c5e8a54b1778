package driver

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Watchdog ends a context when a test has run for too long. K is what a tester knows its tests by.
type Watchdog[K comparable] struct {
	limit  time.Duration
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	running map[K]watched
	hung    []K
}

type watched struct {
	began time.Time
	timer *time.Timer
}

// NewWatchdog returns the context for a test process, and its watchdog, which the caller closes. A limit of zero is none.
func NewWatchdog[K comparable](ctx context.Context, limit time.Duration) (context.Context, *Watchdog[K]) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &Watchdog[K]{limit: limit, cancel: cancel, running: map[K]watched{}}
}

// Start watches a test that has been running for elapsed, unless it is watched already.
func (w *Watchdog[K]) Start(test K, elapsed time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.running[test]; known || w.limit <= 0 {
		return
	}
	// Tests that hang together then cost one stop of the process, and not one each.
	slack := min(w.limit/10, 5*time.Second)
	w.running[test] = watched{time.Now().Add(-elapsed), time.AfterFunc(max(0, w.limit-elapsed)+slack, w.expire)}
}

// Stop ends the watch of a test.
func (w *Watchdog[K]) Stop(test K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if watch, known := w.running[test]; known {
		watch.timer.Stop()
		delete(w.running, test)
	}
}

func (w *Watchdog[K]) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.hung) > 0 {
		return // the others are held up by the stop
	}
	for test, watch := range w.running {
		if time.Since(watch.began) >= w.limit {
			w.hung = append(w.hung, test)
			w.cancel(fmt.Errorf("a test hung: %w", context.DeadlineExceeded))
		}
	}
}

// Close returns the tests for which the context was ended.
func (w *Watchdog[K]) Close() []K {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watch := range w.running {
		watch.timer.Stop()
	}
	clear(w.running)
	w.cancel(nil)
	return w.hung
}

// Message returns that of a hung test, given what is known of where it was.
func (w *Watchdog[K]) Message(details string) string {
	return Beginning(fmt.Sprintf("timed out after %v, the test-timeout\n%s", w.limit, details))
}

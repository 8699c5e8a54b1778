package framework

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/kubetest/kubetest/deployers/control"
)

// Check looks at the cluster once. It returns nil if it finds what it looks for,
// and otherwise an error that says what it saw.
type Check func(ctx context.Context) error

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// GiveUp marks a Check's error as one that more waiting cannot cure. It keeps nil.
func GiveUp(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// Await polls until check passes, for as long as the cluster's profile allows
// this kind of wait, and returns how long that took. Otherwise the spec fails
// with what was last seen. The text what completes "waiting for".
func (f *Framework) Await(ctx context.Context, wait control.Wait, what string, check Check) time.Duration {
	f.test().Helper()
	allowance, known := f.Info.Timeouts[wait]
	if !known {
		f.test().Fatal(fmt.Sprintf("the timeout profile has no wait named %q", wait))
	}
	var setting string
	if f.runner != nil {
		setting = "--option timeout." + string(wait)
	}
	return f.await(ctx, allowance, setting, what, check)
}

// Wait is a kind of wait of a suite's own. For one named "widget-ready", the
// variable KUBETEST_TIMEOUT_WIDGET_READY overrides the allowance.
type Wait struct {
	Name      string
	Allowance time.Duration
}

// AwaitWithin is Await for a wait that the cluster's profile does not know.
func (f *Framework) AwaitWithin(ctx context.Context, wait Wait, what string, check Check) time.Duration {
	f.test().Helper()
	variable := "KUBETEST_TIMEOUT_" + strings.ToUpper(strings.ReplaceAll(wait.Name, "-", "_"))
	if text := os.Getenv(variable); text != "" {
		var err error
		if wait.Allowance, err = time.ParseDuration(text); err != nil {
			f.test().Fatal(fmt.Sprintf("%s must be a duration such as 90s, not %q", variable, text))
		}
	}
	return f.await(ctx, wait.Allowance, "the variable "+variable, what, check)
}

func (f *Framework) await(ctx context.Context, allowance time.Duration, setting, what string, check Check) time.Duration {
	f.test().Helper()
	f.test().Log("waiting for " + what)
	began := time.Now()
	if err := Poll(ctx, allowance, what, check); err != nil {
		message := err.Error()
		if setting != "" && ctx.Err() == nil && !errors.As(err, new(finalError)) {
			message += "\n(the allowance is " + setting + ")"
		}
		f.test().Fatal(message)
	}
	return time.Since(began)
}

// Poll is Await with a timeout of the caller's, and returns its failure. It needs no running spec.
func Poll(ctx context.Context, timeout time.Duration, what string, check Check) error {
	began := time.Now()
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var seen error
	for {
		err := check(timed)
		if err == nil {
			return nil
		}
		if errors.As(err, new(finalError)) {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
		// A look that our own deadline cut short says less than the one before it.
		if seen == nil || timed.Err() == nil && time.Since(began) < timeout {
			seen = err
		}
		if pause(timed, began, timeout) {
			continue
		}
		if ctx.Err() != nil {
			return fmt.Errorf("stopped waiting for %s: %w; last saw: %w", what, context.Cause(ctx), seen)
		}
		return fmt.Errorf("timed out after %v waiting for %s; last saw: %w", timeout, what, seen)
	}
}

// Hold fails the spec unless check passes at every look for the whole period.
// The text what completes "expected".
func Hold(ctx context.Context, period time.Duration, what string, check Check) {
	ginkgo.GinkgoHelper()
	ginkgo.By(fmt.Sprintf("expecting %s for %v", what, period))
	for began := time.Now(); ; {
		over := time.Since(began) >= period
		if err := check(ctx); err != nil {
			held := time.Since(began).Round(time.Millisecond)
			ginkgo.Fail(fmt.Sprintf("expected %s for %v, but after %v saw: %v", what, period, held, err))
		}
		if over {
			return
		}
		if !pause(ctx, began, period) {
			ginkgo.Fail(fmt.Sprintf("stopped while expecting %s: %v", what, context.Cause(ctx)))
		}
	}
}

// pause sleeps for a tenth of the time since began, within bounds, so that a quick
// cluster is seen quickly and a slow one is not hammered. Near the end of the
// period it shortens again, or the last of an allowance would go unused. It is
// false once ctx ends.
func pause(ctx context.Context, began time.Time, period time.Duration) bool {
	passed := time.Since(began)
	least := min(max(passed/2, 10*time.Millisecond), 40*time.Millisecond)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(max(min(passed/10, (period-passed)/2, 2*time.Second), least)):
		return true
	}
}

// Gone turns the result of a Get into a Check's: nil if the object was not found.
func Gone[T any](_ T, err error) error {
	if err == nil {
		return errors.New("it still exists")
	}
	return IgnoreNotFound(err)
}

// Package cloud holds what every cloud deployer needs, whatever its API: the
// marks on its resources, the retries of its calls, and the order of its teardown.
package cloud

import (
	"cmp"
	"context"
	"math"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/linger"
	"github.com/kubetest/kubetest/internal/retry"
)

const (
	// CallTime ends a call to a server that accepts it and never answers.
	CallTime = 2 * time.Minute
	// CancelGrace is how long a cancelled change still waits for its reply. One that
	// was abandoned in flight could arrive after Down has looked.
	CancelGrace = 3 * time.Second
)

// Backoff says how often, and for how long, a cloud is asked again.
type Backoff struct {
	interval time.Duration
	attempts int
}

// BackoffOf reads the poll-interval option. At its default, a call is given up after about three minutes.
func BackoffOf(options deployers.Options) Backoff {
	return Backoff{interval: cmp.Or(options.Duration(optionPoll), time.Second), attempts: 16}
}

// Brief is the backoff of a preflight, which should answer rather than persist.
func (b Backoff) Brief() Backoff {
	b.attempts = 3
	return b
}

// Retry repeats call while it fails in a way that transient accepts.
func (b Backoff) Retry(ctx context.Context, transient func(error) bool, call func(context.Context) error) error {
	unanswered := false
	policy := retry.Policy{
		Attempts: b.attempts, Pause: b.interval / 4, Longest: 10 * b.interval,
		Transient: func(err error) bool { return unanswered || transient(err) },
	}
	return policy.Do(ctx, func(int) error {
		bounded, cancel := context.WithTimeout(ctx, CallTime)
		defer cancel()
		err := call(bounded)
		unanswered = bounded.Err() != nil
		return err
	})
}

// Change is Retry for a call that creates or alters something.
func (b Backoff) Change(ctx context.Context, transient func(error) bool, call func(context.Context) error) error {
	return b.Retry(ctx, transient, func(ctx context.Context) error {
		ctx, stop := linger.After(ctx, CancelGrace)
		defer stop()
		return call(ctx)
	})
}

// Poll repeats check until it is done or fails. It returns the error of check, or the cause of ctx's end.
func (b Backoff) Poll(ctx context.Context, check func() (done bool, err error)) error {
	pauses := wait.Backoff{Duration: b.interval, Factor: 1.25, Steps: math.MaxInt, Cap: 5 * b.interval}
	var failure error
	ended := pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		if ctx.Err() == nil {
			done, failure = check()
		}
		return done || failure != nil, nil
	})
	if ended != nil {
		return context.Cause(ctx)
	}
	return failure
}

// Intervals returns a multiple of the poll interval.
func (b Backoff) Intervals(n int) time.Duration { return time.Duration(n) * b.interval }

// Pause waits for a number of intervals.
func (b Backoff) Pause(ctx context.Context, intervals int) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(b.Intervals(intervals)):
		return nil
	}
}

// Dial is the dialer of http.DefaultTransport. Clients that build a transport
// of their own use it, so that one dialer decides where this process connects.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if transport, ok := http.DefaultTransport.(*http.Transport); ok && transport.DialContext != nil {
		return transport.DialContext(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Package cloud holds what every cloud deployer needs, whatever its SDK: the
// marks on its resources, the pace of its calls, and the order of its teardown.
package cloud

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/linger"
)

const (
	// CallTime ends a call to a server that accepts it and never answers.
	CallTime = 2 * time.Minute
	// LastWord is how long a cancelled change still waits for its reply. One that
	// was abandoned in flight could arrive after Down has looked.
	LastWord = 3 * time.Second
)

// Pace says how often, and for how long, a cloud is asked again.
type Pace struct {
	interval time.Duration
	attempts int
}

// PaceOf reads the poll-interval option. At its default, a call is given up after about three minutes.
func PaceOf(options deployers.Options) Pace {
	return Pace{interval: cmp.Or(options.Duration(optionPoll), time.Second), attempts: 16}
}

// Brief is the pace of a preflight, which should answer rather than persist.
func (p Pace) Brief() Pace {
	p.attempts = 3
	return p
}

// Retry repeats call, with jittered backoff, while it fails in a way that passing accepts.
func (p Pace) Retry(ctx context.Context, passing func(error) bool, call func(context.Context) error) error {
	for attempt, pause := 1, p.interval/2; ctx.Err() == nil; attempt, pause = attempt+1, min(2*pause, 20*p.interval) {
		bounded, cancel := context.WithTimeout(ctx, CallTime)
		err := call(bounded)
		late := bounded.Err() != nil
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
		case !late && !passing(err):
			return err
		case attempt == p.attempts:
			return fmt.Errorf("%w (tried %d times)", err, attempt)
		case sleep(ctx, pause/2+rand.N(pause/2+1)) != nil:
			return fmt.Errorf("%w; last saw: %s", context.Cause(ctx), err.Error())
		}
	}
	return context.Cause(ctx)
}

// Change is Retry for a call that creates or alters something.
func (p Pace) Change(ctx context.Context, passing func(error) bool, call func(context.Context) error) error {
	return p.Retry(ctx, passing, func(ctx context.Context) error {
		ctx, stop := linger.After(ctx, LastWord)
		defer stop()
		return call(ctx)
	})
}

// Poll repeats check until it is done or fails.
func (p Pace) Poll(ctx context.Context, check func() (done bool, err error)) error {
	for pause := p.interval; ; pause = min(pause+pause/4, 5*p.interval) {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Rest pauses for a number of intervals.
func (p Pace) Rest(ctx context.Context, intervals int) error {
	return sleep(ctx, time.Duration(intervals)*p.interval)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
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

package upgrade

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/e2e/framework"
)

const (
	lookInterval = 200 * time.Millisecond
	lookTime     = 2 * time.Second
)

// watch looks at each watcher again and again, until stop returns.
func watch(ctx context.Context, f *framework.Framework, subjects []subject) (stop func()) {
	watching, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, s := range subjects {
		w, ok := s.(watcher)
		if !ok {
			continue
		}
		running.Go(func() {
			wait.UntilWithContext(watching, func(context.Context) {
				ctx, cancel := context.WithTimeout(ctx, lookTime) // stop must not make a look fail
				defer cancel()
				w.look(ctx, f)
			}, lookInterval)
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// downtime adds up the time from each failed look to the next look.
type downtime struct {
	total time.Duration
	since time.Time // of the last look, if it failed
}

func (d *downtime) note(began time.Time, err error) {
	if !d.since.IsZero() {
		d.total += began.Sub(d.since)
	}
	if d.since = (time.Time{}); err != nil {
		d.since = began
	}
}

// sum counts an outage that the last look still saw up to now.
func (d *downtime) sum(now time.Time) time.Duration {
	d.note(now, nil)
	return d.total
}

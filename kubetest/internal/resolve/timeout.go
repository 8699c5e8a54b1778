package resolve

import (
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/config"
)

// typedTimeout returns --timeout as far as it is known without reading a file.
func (q *Request) typedTimeout() time.Duration {
	withoutFile := q.Typed.Blank()
	withoutFile.Config.Set(config.NoFile, config.FromVariant)
	d, _ := (&config.Loader{Getenv: q.getenv}).Load(q.Typed, withoutFile)
	return d.Timeout.Value
}

// within gives up on read after the job's timeout, if it has one. Nothing can interrupt the opening of a pipe, so read is left behind.
func within(timeout time.Duration, read func()) error {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(max(timeout, time.Second)) // a shorter one is left to the run, which writes reports
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		read()
	}()
	select {
	case <-done:
		return nil
	case <-expired:
		return events.Classify(events.TimedOut,
			fmt.Errorf("--timeout=%v ran out while the job's files were read; one of them may be a pipe that stays open", timeout))
	}
}

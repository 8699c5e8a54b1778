package download

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// watched fails the read of any body, an error page's too, whose server falls silent.
type watched struct {
	next  http.RoundTripper
	stall time.Duration
}

func (w watched) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := w.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	timer := time.AfterFunc(w.stall, func() { cancel(fmt.Errorf("no data for %v", w.stall)) })
	response.Body = &watchedBody{response.Body, w.stall, timer, cancel}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	stall  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

// Read runs the clock only while it waits, so that a slow disk is not a stall.
func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stall)
	defer b.timer.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

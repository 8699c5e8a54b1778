package cli

import (
	"io"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/console"
)

// transcript remembers what the console was shown, for the build-log.txt of an upload.
type transcript struct {
	next events.Sink

	mu    sync.Mutex
	shown []events.Event
}

func (h *transcript) Emit(e events.Event) {
	h.next.Emit(e)
	if e.Progress == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.shown = append(h.shown, e)
	}
}

// replay writes the run as plain lines.
func (h *transcript) replay(w io.Writer, result events.Result) error {
	h.mu.Lock()
	shown := slices.Clone(h.shown)
	h.mu.Unlock()
	plain := console.New(w, console.Options{})
	for _, e := range shown {
		plain.Emit(e)
	}
	plain.Summary(result, "artifacts")
	return plain.Close()
}

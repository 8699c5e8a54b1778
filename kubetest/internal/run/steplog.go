package run

import (
	"context"
	"io"
	"log/slog"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
)

// openLog opens a step's log and notes its path in the event.
func (e *execution) openLog(event *events.Step) (_ io.Writer, closeLog func()) {
	name := event.Name
	if event.Cluster != "" {
		name += "-" + event.Cluster
	}
	file, path, err := e.book.Log(name)
	if err != nil {
		e.cannotWrite(err)
	}
	event.Log = path
	if e.Stream == nil {
		return file, func() { _ = file.Close() }
	}
	stream := e.Redactor.Writer(e.Stream())
	return io.MultiWriter(stream, file), func() { _, _ = file.Close(), stream.Close() }
}

func (e *execution) host(step events.Step, log io.Writer) deployers.Host {
	handlers := slog.NewMultiHandler(
		slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}),
		progressHandler{e.book, step},
	)
	return deployers.Host{Log: slog.New(handlers), Output: log, Env: e.machine.privateEnv(), Redact: e.Redactor.Add}
}

// progressHandler shows a step's Info records as progress and its warnings as notices.
type progressHandler struct {
	sink events.Sink
	step events.Step
}

func (h progressHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h progressHandler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for attr := range record.Attrs {
		text += " " + attr.String()
	}
	if record.Level >= slog.LevelWarn {
		h.sink.Emit(events.Event{Notice: text})
	} else {
		h.sink.Emit(events.Event{Progress: &events.Progress{Step: h.step.Name, Cluster: h.step.Cluster, Text: text}})
	}
	return nil
}

// The console shows a record's own attributes only; the log has them all.

func (h progressHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h progressHandler) WithGroup(string) slog.Handler      { return h }

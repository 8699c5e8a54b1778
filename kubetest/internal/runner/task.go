package runner

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
)

// Task is what a running step reports through.
type Task struct {
	deployers.Host
	Name string

	sink events.Sink
	step events.Step
}

// Progress shows a bar, of which done and total are bytes.
func (t Task) Progress(name string, done, total int64) {
	t.sink.Emit(events.Event{Progress: &events.Progress{Step: t.step.Name, Cluster: t.step.Cluster, Text: name, Done: done, Total: total}})
}

// Standalone returns a task for work that is no step. It has no log.
func (r *Runner) Standalone(name string) Task { return r.task(events.Step{Name: name}, io.Discard) }

func (r *Runner) task(step events.Step, log io.Writer) Task {
	handlers := slog.NewMultiHandler(
		slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}),
		progressHandler{r.Recorder, step},
	)
	host := deployers.Host{Log: slog.New(handlers), Output: log, Env: slices.Clip(r.Env), Redact: r.Redactor.Add}
	return Task{Host: host, Name: step.Name, sink: r.Recorder, step: step}
}

// openLog opens a step's log and notes its path in the event.
func (r *Runner) openLog(event *events.Step) (_ io.Writer, closeLog func()) {
	name := event.Name
	if event.Cluster != "" {
		name += "-" + event.Cluster
	}
	file, path, err := r.Log(name + ".log")
	if err != nil {
		r.cannotWrite(err)
	}
	event.Log = path
	if r.Stream == nil {
		return file, func() { _ = file.Close() }
	}
	stream := r.Redactor.Writer(r.Stream())
	return io.MultiWriter(stream, file), func() { _, _ = file.Close(), stream.Close() }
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

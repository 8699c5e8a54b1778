package runner

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/rundir"
)

// Task is what a running step reports through.
type Task struct {
	deployers.Host
	Name     string
	Recorder Recorder
	Redactor *rundir.Redactor

	step   events.Step
	runner *Runner // nil if the task is no part of a run
}

// NewTask returns a task for a command that is no run, and starts from env. It has no log.
func NewTask(name string, env []string, terminal Terminal) Task {
	return newTask(events.Step{Name: name}, io.Discard, env, inMemory(terminal), terminal.Redactor)
}

// Task returns one for work between a run's steps. It has no log.
func (r *Runner) Task() Task { return r.task(events.Step{}, io.Discard) }

func (r *Runner) task(step events.Step, log io.Writer) Task {
	t := newTask(step, log, r.Options.Env, r.Recorder, r.terminal.Redactor)
	t.runner = r
	return t
}

func newTask(step events.Step, log io.Writer, env []string, recorder Recorder, redactor *rundir.Redactor) Task {
	handlers := slog.NewMultiHandler(
		slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}),
		progressHandler{recorder, step},
	)
	host := deployers.Host{Log: slog.New(handlers), Output: log, Env: slices.Clip(env), Redact: redactor.Add}
	return Task{Host: host, Name: step.Name, Recorder: recorder, Redactor: redactor, step: step}
}

// Progress shows a bar, of which done and total are bytes.
func (t Task) Progress(name string, done, total int64) {
	progress := events.Progress{Step: t.step.Name, Cluster: t.step.Cluster, Text: name, Done: done, Total: total}
	t.Recorder.Emit(events.Event{Progress: &progress})
}

// Noticef records a line that the user should see. Unlike Log, it may be called after the step has ended.
func (t Task) Noticef(format string, args ...any) {
	t.Recorder.Emit(events.Event{Notice: fmt.Sprintf(format, args...)})
}

// Metadata records one entry of metadata.json.
func (t Task) Metadata(key, value string) {
	t.Recorder.Emit(events.Event{Metadata: map[string]string{key: value}})
}

// Signals returns channels that the run's first and second signal close.
func (t Task) Signals() (stop, kill <-chan struct{}) {
	return t.runner.stopRequested, t.runner.killRequested
}

// Export adds variables to the environment of all later steps. The step must be alone in its stage.
func (t Task) Export(variables ...string) {
	t.runner.Options.Env = slices.Concat(t.runner.Options.Env, variables)
}

// Run runs stages within the step. If one of them fails, the run begins no further step of its work.
func (t Task) Run(ctx context.Context, stages ...Stage) error {
	err := t.runner.sequence(ctx, stages)
	if err != nil {
		t.runner.stop(err)
	}
	return err
}

// RunStep is Run for one step, and returns that step's own failure.
func (t Task) RunStep(ctx context.Context, s Runnable) error {
	err := t.runner.RunStep(ctx, s)
	if err != nil {
		t.runner.stop(fmt.Errorf("%s failed", s.Name))
	}
	return err
}

// openLog opens a step's log and notes its path in the event.
func (r *Runner) openLog(event *events.Step) (_ io.Writer, closeLog func()) {
	name := event.Name
	if event.Cluster != "" {
		name += "-" + event.Cluster
	}
	file, path, err := r.Recorder.Log(name + ".log")
	if err != nil {
		r.cannotWrite(err)
	}
	event.Log = path
	if r.terminal.Stream == nil {
		return file, func() { _ = file.Close() }
	}
	stream := r.terminal.Redactor.Writer(r.terminal.Stream())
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

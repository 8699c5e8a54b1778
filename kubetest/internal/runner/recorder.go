package runner

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

// Recorder is where a run is written down: an *rundir.Dir, or memory.
type Recorder interface {
	events.Sink
	Path() string
	Log(name string) (w io.WriteCloser, relativePath string, err error)
	Result() events.Result
	// Reported is Result together with the earlier commands on the cluster.
	Reported() events.Result
	Running() ([]events.Step, []events.Test)
	RedactFiles(ctx context.Context) error
	Publishable(ctx context.Context) ([]string, error)
	WriteReports() error
	Failed() <-chan struct{}
	Err() error
	Close() error
}

// memory is the Recorder of work without a run directory, whose lack must not stop a teardown.
type memory struct {
	redactor *rundir.Redactor
	observer events.Sink

	mu   sync.Mutex
	fold events.Fold
}

func inMemory(terminal Terminal) *memory {
	return &memory{redactor: terminal.Redactor, observer: terminal.Events}
}

func (m *memory) Emit(e events.Event) {
	e.Time, e.Notice = time.Now(), m.redactor.String(e.Notice)
	if e.Step != nil {
		e.Step.Message = m.redactor.String(e.Step.Message)
	}
	if e.Problem != nil {
		e.Problem.Message = m.redactor.String(e.Problem.Message)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fold.Add(e)
	m.observer.Emit(e)
}

func (m *memory) Reported() events.Result { return m.Result() }

func (m *memory) Result() events.Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fold.Result()
}

func (m *memory) Running() ([]events.Step, []events.Test) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fold.Running()
}

func (*memory) Path() string                               { return "" }
func (*memory) Log(string) (io.WriteCloser, string, error) { return nowhere{}, "", nil }
func (*memory) RedactFiles(context.Context) error          { return nil }
func (*memory) WriteReports() error                        { return nil }
func (*memory) Failed() <-chan struct{}                    { return nil }
func (*memory) Err() error                                 { return nil }
func (*memory) Close() error                               { return nil }

func (*memory) Publishable(context.Context) ([]string, error) { return nil, nil }

// nowhere drops what it is given.
type nowhere struct{}

func (nowhere) Write(p []byte) (int, error) { return len(p), nil }
func (nowhere) Close() error                { return nil }
func (nowhere) Emit(events.Event)           {}

// Package rundir keeps the run directory: the record of events, the logs,
// and the reports that are made of them, all with secrets hidden.
package rundir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// The names in a run directory.
const (
	EventsFile   = "events.jsonl"
	ResultFile   = "result.json"
	metadataFile = "metadata.json"
	runnerFile   = "junit_runner.xml"
	specsFile    = "junit_specs.xml"
	pageFile     = "report.html"
	logsDir      = "logs"
	previousDir  = "previous"
	variantsDir  = "variants"
	// ownershipFile exists while a run is live in a directory that has other files too.
	ownershipFile = logsDir + "/.before"
)

// reportFiles ends with the file by which a directory is known to hold a run.
func reportFiles() []string {
	return []string{ResultFile, runnerFile, specsFile, metadataFile, pageFile, EventsFile}
}

// Options configure a Dir.
type Options struct {
	// Redactor defaults to one that knows secrets by their shape only.
	Redactor *Redactor
	// Observers get each event after redaction, in order. They must not block.
	Observers []events.Sink
	// SkipDirs lists directories that RedactFiles must not enter, should they lie in the run directory.
	SkipDirs []string
	// Continues lists the IDs of the kept clusters that the command uses. If the run in
	// the directory had one of them, the command is added to it, and they make one report.
	Continues []string
	// Spyglass writes a flaky test as Prow shows one: a failed case and a passed case of one name.
	Spyglass bool
}

// Dir is a run directory that this process holds. It is an events.Sink, and safe for concurrent use.
type Dir struct {
	path    string
	options Options
	lock    *os.File
	since   time.Time // files that changed before are not this command's
	owner   ownership
	// diverted says why path is not the directory that was asked for.
	diverted string

	emitting  sync.Mutex // keeps the record, the fold and the observers in one order
	scrubber  scrubber
	record    *record
	copied    map[string]string // logs, by where they came from
	observers []*events.Sink

	mu       sync.Mutex
	fold     events.Fold
	logs     map[*logFile]bool // the open ones
	logNames map[string]int
	err      error
	failed   chan struct{}
	// unredacted are the user's files that got a secret during the run.
	unredacted []string

	files   manifest
	reports reportWriter
	closing sync.Once
}

func newDir(path string, lock *os.File, record *record, options Options) *Dir {
	if options.Redactor == nil {
		options.Redactor = NewRedactor(nil, nil)
	}
	return &Dir{
		path: path, options: options, lock: lock, record: record,
		scrubber: scrubber{Redactor: options.Redactor},
		logs:     map[*logFile]bool{},
		copied:   map[string]string{},
		logNames: map[string]int{},
		failed:   make(chan struct{}),
		files:    manifest{dir: path},
		reports:  reportWriter{dir: path, redactor: options.Redactor, spyglass: options.Spyglass},
	}
}

// Path returns the absolute path of the directory.
func (d *Dir) Path() string { return d.path }

// Diverted says why the run is in a subdirectory of the one that was asked for, or returns "".
func (d *Dir) Diverted() string { return d.diverted }

// Observe adds an observer, as those of Options are, until stop is called. An observer must not call Emit itself.
func (d *Dir) Observe(observer events.Sink) (stop func()) {
	d.emitting.Lock()
	defer d.emitting.Unlock()
	d.observers = append(d.observers, &observer)
	return func() {
		d.emitting.Lock()
		defer d.emitting.Unlock()
		d.observers = slices.DeleteFunc(d.observers, func(other *events.Sink) bool { return other == &observer })
	}
}

// Emit redacts and records e, and shows it to the observers. If it cannot be
// stored, Err says so, and it still counts toward Result. A log that e names by
// an absolute path is copied in, so that the directory can be moved and published.
func (d *Dir) Emit(e events.Event) {
	d.emitting.Lock()
	defer d.emitting.Unlock()
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e = d.scrubber.event(e)
	e = withFiles(e, d.ownLog)
	if e.Progress == nil && e.Waiting == nil {
		line, err := json.Marshal(e)
		if err == nil {
			err = d.record.append(line)
		}
		d.fail(err)
		d.mu.Lock()
		d.fold.Add(e)
		d.mu.Unlock()
	}
	for _, observer := range d.options.Observers {
		observer.Emit(e)
	}
	for _, observer := range d.observers {
		(*observer).Emit(e)
	}
}

// Result judges this command's events so far. Until the End event, that is never a pass.
func (d *Dir) Result() events.Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fold.Latest()
}

// Reported returns what the reports show: Result, together with the earlier commands on the cluster.
func (d *Dir) Reported() events.Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fold.Result()
}

// Running returns the steps and the specs that have begun and not ended.
func (d *Dir) Running() ([]events.Step, []events.Test) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fold.Running()
}

// Err returns the first error in writing to the directory, such as a full disk.
func (d *Dir) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// Failed is closed when Err becomes non-nil.
func (d *Dir) Failed() <-chan struct{} { return d.failed }

// fail notes err, if it is the first.
func (d *Dir) fail(err error) {
	if err == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		d.err = writeError(err)
		close(d.failed)
	}
}

func writeError(err error) error { return fmt.Errorf("cannot write to the run directory: %w", err) }

// Close flushes the logs that are still open and gives the directory up. It
// writes no reports, and returns Err. Later events reach Result and the observers only.
func (d *Dir) Close() error {
	d.closing.Do(func() {
		d.closeLogs()
		d.fail(d.adoptFiles())
		d.emitting.Lock()
		defer d.emitting.Unlock()
		d.fail(errors.Join(d.record.close(), d.lock.Close()))
	})
	return d.Err()
}

func (d *Dir) join(name string) string { return filepath.Join(d.path, filepath.FromSlash(name)) }

package tester

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// recorder is the driver.Recorder of one batch.
type recorder struct {
	round   *round
	cluster *watchedTarget

	mu        sync.Mutex
	trees     map[int]*testTree // by index into the listing
	postponed map[int]bool
}

func (r *recorder) Notice(text string) { r.round.noticef("%s", text) }

func (r *recorder) Postpone(test int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.postponed[test] = true
}

// troubled reports whether a test of the batch has failed, or is still running.
func (r *recorder) troubled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, tree := range r.trees {
		if status := tree.states[0].now.Status; status == events.Failed || status == events.Running {
			return true
		}
	}
	return false
}

func (r *recorder) Report(key driver.Key, state events.Test) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.trees[key.Test]
	if key.Subtest != "" && state.Group && state.Status == events.Passed && f.subtests[key.Subtest] == nil {
		return
	}
	rec := f.find(key.Subtest, state.Package)
	if state.Status == events.Failed && rec.now.Status != events.Failed && len(r.round.clusters) > 1 {
		r.cluster.examine()
		rec.lost = r.cluster.death() != nil
	}
	f.set(rec, state)
}

func (r *recorder) Log(key driver.Key) io.WriteCloser {
	r.mu.Lock()
	defer r.mu.Unlock()
	rec := r.trees[key.Test].find(key.Subtest, "")
	rec.log.release()
	file, path, err := r.round.Dir.Log(logName(rec.who, r.round.attempt))
	if err != nil {
		r.round.report(events.Classify(events.Infrastructure,
			errors.New("cannot write the tests' logs: "+cmp.Or(errors.Unwrap(err), err).Error())))
		file = nil
	}
	rec.log = &testLog{file: file, path: path}
	return rec.log
}

// testLog is a test's log, which remembers its end while it is open.
type testLog struct {
	path string

	mu   sync.Mutex
	file io.WriteCloser
	tail driver.Tail
}

func (l *testLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return driver.Tee{l.file, &l.tail}.Write(p)
}

func (l *testLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.file.Close() // the run directory reports its own write errors
	}
	l.file, l.tail = nil, driver.Tail{}
	return nil
}

// release is Close for a log that may be nil.
func (l *testLog) release() {
	if l != nil {
		_ = l.Close()
	}
}

func (l *testLog) ending() string {
	if l == nil {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tail.String()
}

var unsafeInPath = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// logName is readable, and unique by the test's ID. It keeps the end of the name, which says the most.
func logName(test events.Test, attempt int) string {
	const readable = 60
	slug := unsafeInPath.ReplaceAllString(test.Name, "-")
	if len(slug) > readable {
		_, slug, _ = strings.Cut(slug[len(slug)-readable:], "-")
	}
	name := strings.TrimLeft(strings.Trim(slug, "-")+"-"+test.ID, "-")
	if attempt > 0 {
		name += fmt.Sprintf("-run%d", attempt+1)
	}
	return "specs/" + name
}

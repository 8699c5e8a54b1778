package ginkgo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// channel is a way in which we hear of a spec. Our framework streams progress;
// any suite has its output and, if it ends in good order, its report.
type channel int

const (
	streamedStart channel = iota
	streamedEnd
	printed
	inReport
	channels
)

// specState is what is known of one spec in one start of the suite.
type specState struct {
	key    driver.Key
	result events.Test
	logged bool   // the suite's output went to its log
	final  bool   // the result is from the suite's report
	stack  string // where it was interrupted
}

func (r *specState) ended() bool { return r.result.Status != "" && r.result.Status != events.Running }

// twins are the records of one key. Each channel takes them in turn.
type twins struct {
	records []*specState
	taken   [channels]int
}

// tally turns what is heard of one start of the suite into results.
type tally struct {
	suite    *Suite
	batch    driver.Batch
	seed     int64
	watchdog *driver.Watchdog[*specState]

	mu           sync.Mutex
	records      []*specState
	byKey        map[Key]*twins
	printing     *specState
	log          io.WriteCloser // of printing
	unplanned    []string
	nodeFailures []error
	suiteSkip    string // why BeforeSuite skipped every spec
}

func newTally(s *Suite, batch driver.Batch, watchdog *driver.Watchdog[*specState]) *tally {
	t := &tally{suite: s, batch: batch, watchdog: watchdog, byKey: map[Key]*twins{}}
	for _, i := range batch.Tests {
		key, rec := s.listing.specs[i].key, &specState{key: driver.Key{Test: i}}
		if t.byKey[key] == nil {
			t.byKey[key] = &twins{}
		}
		t.records, t.byKey[key].records = append(t.records, rec), append(t.byKey[key].records, rec)
	}
	return t
}

// take returns the channel's next record of a key, or nil.
func (t *tally) take(key Key, from channel) *specState {
	tw := t.byKey[key]
	if tw == nil || tw.taken[from] == len(tw.records) {
		return nil
	}
	tw.taken[from]++
	return tw.records[tw.taken[from]-1]
}

func (t *tally) begin(rec *specState, worker int, elapsed time.Duration) {
	if rec != nil && rec.result.Status == "" {
		t.report(rec, events.Test{Status: events.Running, Started: time.Now().Add(-elapsed), Worker: worker})
		t.watchdog.Start(rec, elapsed)
	}
}

func (t *tally) report(rec *specState, result events.Test) {
	rec.result = result
	if rec.ended() {
		t.watchdog.Stop(rec)
	}
	if result.Status != events.Passed && result.Status != events.Skipped {
		l := t.suite.listing
		result.Seed = t.seed
		result.Rerun = []string{"--focus=" + l.focusOf(l.specs[rec.key.Test]), fmt.Sprint("--test_args=--ginkgo.seed=", t.seed)}
	}
	t.batch.Recorder.Report(rec.key, result)
}

// serve answers the control socket.
func (t *tally) serve(ctx context.Context, req wire.Request) (wire.Reply, error) {
	if req.Verb != wire.VerbProgress {
		if t.batch.Cluster.Control == nil {
			return wire.Reply{}, errors.ErrUnsupported
		}
		return t.batch.Cluster.Control(ctx, req)
	}
	if req.Progress == nil {
		return wire.Reply{}, errors.New("the request has no progress")
	}
	spec, err := ParseSpec(req.Progress.Report)
	if err != nil || spec.PassedOver() {
		return wire.Reply{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !req.Progress.Ended {
		t.begin(t.take(spec.Key(), streamedStart), spec.ParallelProcess, 0)
	} else if rec := t.take(spec.Key(), streamedEnd); rec != nil {
		t.report(rec, t.suite.resultOf(spec))
	}
	return wire.Reply{}, nil
}

// Identify implements Observer.
func (t *tally) Identify(title, location string) (key Key, known, found bool) {
	key, known = t.suite.index.find(title, location)
	return key, known, t.byKey[key] != nil
}

// Running implements Observer.
func (t *tally) Running(key Key, elapsed time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if tw := t.byKey[key]; tw.taken[printed] < len(tw.records) {
		t.begin(tw.records[tw.taken[printed]], 0, elapsed)
	}
}

// Open implements Observer.
func (t *tally) Open(key Key) io.Writer {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.printing = t.take(key, printed)
	if t.printing == nil {
		return io.Discard
	}
	t.printing.logged, t.log = true, t.batch.Recorder.Log(t.printing.key)
	return t.log
}

// Ended implements Observer.
func (t *tally) Ended(_ Key, e Ending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rec := t.printing
	if rec == nil {
		return
	}
	if !rec.ended() {
		result := rec.result
		result.Status, result.Seconds = statusOf(e.State, e.Flaked, e.Blocked), e.RunTime.Seconds()
		result.Message = messageOf(result.Status, driver.Reason(e.Message))
		if result.Started.IsZero() {
			result.Started = time.Now().Add(-e.RunTime)
		}
		t.report(rec, result)
	}
	_ = t.log.Close()
}

// reported takes an entry of the suite's report, which has the last word.
func (t *tally) reported(spec Spec) {
	if !spec.IsTest() {
		t.reportedNode(spec)
		return
	}
	if spec.PassedOver() {
		return
	}
	rec := t.take(spec.Key(), inReport)
	if rec == nil {
		t.unplanned = append(t.unplanned, spec.Name())
		return
	}
	if !rec.logged {
		log := t.batch.Recorder.Log(rec.key)
		defer log.Close()
		fmt.Fprintf(log, "%s\n%s\n%s%s%s: %s\n", spec.Title(), spec.LeafNodeLocation, spec.CapturedStdOutErr,
			spec.CapturedGinkgoWriterOutput, spec.State, spec.Failure.Text())
	}
	rec.final, rec.stack = true, t.suite.stackOf(spec.Failure)
	t.report(rec, t.suite.resultOf(spec))
}

func (t *tally) reportedNode(node Spec) {
	if node.Broke() {
		where, why := t.suite.locate(node.Failure.Location), driver.Beginning(node.Failure.Text())
		t.nodeFailures = append(t.nodeFailures, driver.Failuref("%s %s at %s: %s", node.LeafNodeType, node.State, where, why))
	} else if node.State == Skipped && node.Failure.Message != "" {
		t.suiteSkip = node.Failure.Message
	}
}

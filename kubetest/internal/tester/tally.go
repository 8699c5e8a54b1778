package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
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

// twins are the records of one key. Each channel takes them in turn.
type twins struct {
	records []*record
	taken   [channels]int
}

// tally turns what is heard of one invocation into events.
type tally struct {
	run     *run
	cluster *cluster
	batch   []spread.Unit

	mu           sync.Mutex
	records      []*record
	bySpec       map[int]*record
	byKey        map[ginkgo.Key]*twins
	printing     *record
	unplanned    []string
	nodeFailures []error
	suiteSkip    string // why BeforeSuite skipped every spec
}

func newTally(r *run, c *cluster, batch []spread.Unit, attempt int) *tally {
	t := &tally{run: r, cluster: c, batch: batch, bySpec: map[int]*record{}, byKey: map[ginkgo.Key]*twins{}}
	for _, i := range specsOf(batch) {
		spec := r.plan.listing.specs[i]
		rec := &record{event: events.Test{
			ID: spec.id, Name: spec.name, Labels: spec.labels,
			Location: spec.location.String(), Attempt: attempt, Cluster: c.Name,
		}}
		if t.byKey[spec.key] == nil {
			t.byKey[spec.key] = &twins{}
		}
		t.records, t.bySpec[i] = append(t.records, rec), rec
		t.byKey[spec.key].records = append(t.byKey[spec.key].records, rec)
	}
	return t
}

// take returns the channel's next record of a key, or nil.
func (t *tally) take(key ginkgo.Key, from channel) *record {
	tw := t.byKey[key]
	if tw == nil || tw.taken[from] == len(tw.records) {
		return nil
	}
	tw.taken[from]++
	return tw.records[tw.taken[from]-1]
}

func (t *tally) begin(rec *record, worker int) {
	if rec != nil && rec.event.Status == "" {
		rec.event.Status, rec.event.Started, rec.event.Worker = events.Running, time.Now(), worker
		t.openLog(rec)
		t.emit(rec.event)
	}
}

// end emits a result, unless it is known already or is the fault of a dead cluster.
func (t *tally) end(rec *record, result events.Test, state ginkgo.State) {
	if result.Status == events.Failed && rec.event.Status != events.Failed && len(t.run.clusters) > 1 {
		t.cluster.examine()
		rec.lost = t.cluster.death() != nil
	}
	if rec.cutShort = state == ginkgo.Interrupted; rec.cutShort && t.cluster.ctx.Err() != nil {
		result.Message = "stopped: " + context.Cause(t.cluster.ctx).Error()
	}
	changed := !reflect.DeepEqual(result, rec.event)
	if rec.event = result; changed && !rec.lost {
		t.emit(result)
	}
}

func (t *tally) emit(spec events.Test) { t.run.Dir.Emit(events.Event{Spec: &spec}) }

func (t *tally) openLog(rec *record) {
	if rec.event.Log != "" {
		return
	}
	log, path, err := t.run.Dir.Log(logName(rec.event))
	if err != nil {
		t.run.report(events.Classify(events.Infrastructure, errors.New("cannot write the specs' logs: "+cmp.Or(errors.Unwrap(err), err).Error())))
		return
	}
	rec.log, rec.event.Log = log, path
}

func (t *tally) closeLog(rec *record) {
	if rec.log != nil {
		_ = rec.log.Close() // the run directory reports its own write errors
	}
	rec.log, rec.tail = nil, nil
}

// serve answers the control socket.
func (t *tally) serve(ctx context.Context, req control.Request) (control.Reply, error) {
	if req.Verb != control.VerbProgress {
		if t.cluster.Control == nil {
			return control.Reply{}, errors.ErrUnsupported
		}
		return t.cluster.Control(ctx, req)
	}
	if req.Progress == nil {
		return control.Reply{}, errors.New("the request has no progress")
	}
	spec, err := ginkgo.ParseSpec(req.Progress.Report)
	if err != nil || spec.PassedOver() {
		return control.Reply{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !req.Progress.Ended {
		t.begin(t.take(spec.Key(), streamedStart), spec.ParallelProcess)
	} else if rec := t.take(spec.Key(), streamedEnd); rec != nil {
		rec.streamed = true
		t.openLog(rec)
		t.end(rec, withReport(rec.event, spec), spec.State)
	}
	return control.Reply{}, nil
}

// Identify implements ginkgo.Observer.
func (t *tally) Identify(title, location string) (key ginkgo.Key, known, found bool) {
	key, known = t.run.index.find(title, location)
	return key, known, t.byKey[key] != nil
}

// Running implements ginkgo.Observer.
func (t *tally) Running(key ginkgo.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if tw := t.byKey[key]; tw.taken[printed] < len(tw.records) {
		t.begin(tw.records[tw.taken[printed]], 0)
	}
}

// Open implements ginkgo.Observer.
func (t *tally) Open(key ginkgo.Key) io.Writer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.printing = t.take(key, printed); t.printing == nil {
		return io.Discard
	}
	t.openLog(t.printing)
	t.printing.logged = true
	return t.printing
}

// Ended implements ginkgo.Observer.
func (t *tally) Ended(_ ginkgo.Key, e ginkgo.Ending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rec := t.printing
	if rec == nil {
		return
	}
	if !rec.ended() {
		result := rec.event
		result.Status, result.Seconds = statusOf(e.State, e.Flaked, e.Blocked), e.RunTime.Seconds()
		result.Message = messageOf(result.Status, e.Message)
		if result.Started.IsZero() {
			result.Started = time.Now().Add(-e.RunTime)
		}
		if result.Status == events.Failed || result.Status == events.Flaky {
			result.Output = ending(string(rec.tail))
		}
		t.end(rec, result, e.State)
	}
	t.closeLog(rec)
}

// reported takes an entry of the suite's report, which has the last word.
func (t *tally) reported(spec ginkgo.Spec) {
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
	if t.openLog(rec); !rec.logged {
		fmt.Fprintf(rec, "%s\n%s\n%s%s%s: %s\n", spec.Title(), spec.LeafNodeLocation, spec.CapturedStdOutErr, spec.CapturedGinkgoWriterOutput, spec.State, spec.Failure.Text())
	}
	t.closeLog(rec)
	rec.final = true
	t.end(rec, withReport(rec.event, spec), spec.State)
}

func (t *tally) reportedNode(node ginkgo.Spec) {
	if node.Broke() {
		t.nodeFailures = append(t.nodeFailures, failuref("%s %s at %s: %s", node.LeafNodeType, node.State, node.Failure.Location, beginning(node.Failure.Text())))
	} else if node.State == ginkgo.Skipped && node.Failure.Message != "" {
		t.suiteSkip = node.Failure.Message
	}
}

// Package evidence collects from a cluster what explains a failure: Warning events, the pods that
// were not ready, their logs, and the objects that a run made. It also reports simulated containers.
package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	// maxFailures is how many failures get evidence. The dump serves the rest.
	maxFailures = 100
	// requestTime bounds a request that a run waits for, and stopTime all that Stop does.
	requestTime = 5 * time.Second
	stopTime    = 15 * time.Second
)

// Cluster is the cluster to watch.
type Cluster struct {
	Name, Kubeconfig string
	// LogDir is where Stop saves the objects that were deleted. It is the directory that Dump gets; "" saves none.
	LogDir string
}

// Watcher follows a cluster while steps and tests use it, since a test may have deleted its namespace
// by the time that its failure is known. Whatever goes wrong in that costs evidence, and fails nothing.
type Watcher struct {
	cluster Cluster
	api     api
	sink    events.Sink
	history *history
	deleted deletedObjects

	cancel     context.CancelFunc
	watches    sync.WaitGroup
	logFetches chan struct{} // a slot for each that is under way
	explaining sync.WaitGroup

	mu       sync.Mutex
	failures chan failure // nil once stopped
	seen     map[attempt]bool
	began    map[string]time.Time // running steps, by name
	lastTest time.Time            // when a test last failed
}

type attempt struct {
	events.Key
	n int
}

// Watch begins to follow a cluster, and sends Evidence and Simulation events to sink until Stop.
// It waits for one answer of the API server, so that nothing that happens afterwards is missed.
func Watch(ctx context.Context, cluster Cluster, sink events.Sink) *Watcher {
	w := &Watcher{
		cluster: cluster, sink: sink, history: newHistory(), logFetches: make(chan struct{}, 32),
		seen: map[attempt]bool{}, began: map[string]time.Time{},
	}
	var err error
	if w.api, err = connect(cluster.Kubeconfig); err != nil {
		return w
	}
	first, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	now, _ := get[page](first, w.api, core("namespaces", "").path(), url.Values{"limit": {"1"}}, acceptMetadataList)

	// An interrupt or a timeout ends ctx, and is when evidence is wanted most.
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	pods, kubeEvents := core("pods", "Pod"), core("events", "Event")
	w.watches.Go(func() {
		w.api.watch(ctx, pods, "", func(c change) {
			if w.addPod(ctx, c.Object, c.Type == "DELETED"); c.Type == "DELETED" {
				w.deleted.add(pods, c.Object)
			}
		})
	})
	w.watches.Go(func() {
		w.api.watch(ctx, kubeEvents, "", func(c change) {
			if w.history.addEvent(c.Object); c.Type == "DELETED" {
				w.deleted.add(kubeEvents, c.Object)
			}
		})
	})
	if cluster.LogDir != "" {
		w.watches.Go(func() { w.watchDeletions(ctx, now.Metadata.ResourceVersion) })
	}
	failures := make(chan failure, maxFailures)
	w.failures = failures
	w.explaining.Go(func() { w.explainAll(ctx, failures) })
	return w
}

// Emit takes the run's events, to learn of its failures. It never blocks.
func (w *Watcher) Emit(e events.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	switch step, test := e.Step, e.Spec; {
	case step != nil && w.concerns(step.Cluster) && step.Status == events.Running:
		w.began[step.Name] = now
	case step != nil && w.concerns(step.Cluster):
		from := cmp.Or(w.began[step.Name], w.history.started)
		if step.Status == events.Failed && w.lastTest.Before(from) { // else its tests have the evidence
			w.enqueue(attempt{Key: events.Key{Step: step.Name}, n: -1 - len(w.seen)}, failure{events.Evidence{Step: step.Name, Cluster: step.Cluster}, from, step.Message})
		}
	case test != nil && w.concerns(test.Cluster) && test.Troubled() && !test.Group:
		w.lastTest = now
		from := cmp.Or(test.Started, w.began[test.Step], w.history.started)
		w.enqueue(attempt{test.Key(), test.Attempt}, failure{events.Evidence{Test: new(test.Key()), Attempt: test.Attempt}, from, test.Message + "\n" + test.Output})
	}
}

func (w *Watcher) concerns(cluster string) bool { return cluster == "" || cluster == w.cluster.Name }

func (w *Watcher) enqueue(id attempt, f failure) {
	if w.failures != nil && !w.seen[id] && len(w.seen) < maxFailures {
		w.seen[id] = true
		w.failures <- f
	}
}

func (w *Watcher) explainAll(ctx context.Context, failures <-chan failure) {
	for first := range failures {
		batch := []failure{first}
		for range len(failures) {
			batch = append(batch, <-failures)
		}
		// The watches may be behind a test that has only just ended.
		w.catchUp(ctx)
		w.deleted.hold()
		for _, f := range batch {
			if found, ok := w.explain(ctx, f); ok {
				w.sink.Emit(events.Event{Evidence: &found})
			}
		}
	}
}

// catchUp reads the Warning events and the pods as they are now.
func (w *Watcher) catchUp(ctx context.Context) {
	lists, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	pods, kubeEvents := core("pods", "Pod"), core("events", "Event")
	kubeEvents.selector = "type=Warning"
	var both sync.WaitGroup
	both.Go(func() { _ = w.api.list(lists, kubeEvents, w.history.addEvent) })
	_ = w.api.list(lists, pods, func(raw json.RawMessage) { w.addPod(ctx, raw, false) })
	both.Wait()
}

func (w *Watcher) addPod(ctx context.Context, raw json.RawMessage, deleted bool) {
	var p pod
	if json.Unmarshal(raw, &p) != nil {
		return
	}
	news, expiring := w.history.addPod(p, deleted)
	if !news.Empty() {
		w.sink.Emit(events.Event{Simulation: &news})
	}
	for _, c := range expiring {
		select {
		case w.logFetches <- struct{}{}:
			fetch := w.history.saveLog(p.Metadata.UID, c.Name, func() string { return w.api.logTail(ctx, p.Metadata, c) })
			w.watches.Go(func() {
				fetch()
				<-w.logFetches
			})
		default: // pods go by the hundred, so one log more would tell little
		}
	}
}

// Stop finishes the evidence that is due, ends the watch and saves the deleted objects.
// Call it while the cluster is still up. A second call does nothing.
func (w *Watcher) Stop(ctx context.Context) error {
	w.mu.Lock()
	failures := w.failures
	w.failures = nil
	w.mu.Unlock()
	if failures == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	context.AfterFunc(ctx, w.cancel)
	close(failures)
	if w.history.unlisted().Empty() { // else there are many pods, and one more would not be named
		w.catchUp(ctx)
	}
	w.explaining.Wait()
	w.cancel()
	w.watches.Wait()
	if unlisted := w.history.unlisted(); !unlisted.Empty() {
		w.sink.Emit(events.Event{Simulation: &unlisted})
	}
	if w.cluster.LogDir == "" {
		return nil
	}
	return w.deleted.save(w.cluster.LogDir)
}

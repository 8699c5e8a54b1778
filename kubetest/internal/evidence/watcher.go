// Package evidence collects from a cluster what explains a failure: Warning events, the pods that were
// not ready, the logs of the user's containers, and the objects that a run made. It also reports simulated containers.
package evidence

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
)

const (
	// requestTime bounds a request that a run waits for, and stopTime all that Stop does.
	requestTime = 5 * time.Second
	stopTime    = 15 * time.Second
	// waitingInterval is how often the console is told what the cluster waits for.
	waitingInterval = 10 * time.Second
)

// Cluster is the cluster to collect from.
type Cluster struct {
	Name, Kubeconfig string
	// Created is when the first command on it began. Objects from before are not the run's.
	Created time.Time
	// Shared is set for a cluster that is not ours.
	Shared *Shared
	// Images are the names of the job's images.
	Images []string
	// Redactor learns the secrets that the collected objects hold or refer to.
	Redactor *rundir.Redactor
	// OnPod, if set, is given every state of every pod that is seen, from several goroutines.
	OnPod func(*corev1.Pod)
}

// Watcher follows a cluster while steps and tests use it, since a test may have deleted its namespace
// by the time that its failure is known. Whatever goes wrong in that costs evidence, and fails nothing.
type Watcher struct {
	cluster Cluster
	dir     string
	server  *kube.Server
	sink    events.Sink
	// namespace is the only one that we may read, or "" for all.
	namespace string
	scope     *scope
	history   *history
	logs      *logs
	deleted   deletedObjects
	timeline  timeline

	cancel     context.CancelFunc
	watches    sync.WaitGroup
	explaining sync.WaitGroup
}

// Watch begins to follow a cluster. Until Stop it sends events to sink, and keeps logs and deleted objects in dir,
// which Dump gets too. It waits for one answer of the API server, so that nothing that happens afterwards is missed.
func Watch(ctx context.Context, cluster Cluster, dir string, sink events.Sink) *Watcher {
	w := &Watcher{cluster: cluster, dir: dir, sink: sink}
	var err error
	if w.server, err = kube.Connect(cluster.Kubeconfig); err != nil {
		return w
	}
	ctx = kube.Quiet(ctx)
	w.scope, w.history = newScope(cluster, w.server.Namespace), newHistory()
	w.logs = newLogs(w.server, cluster.Redactor, dir)
	first, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	var version string
	if existing, err := w.server.CoreV1().Namespaces().List(first, metav1.ListOptions{}); err == nil {
		w.scope.beginWith(existing.Items)
		version = existing.ResourceVersion
	} else if apierrors.IsForbidden(err) {
		w.namespace = w.server.Namespace
	}

	// An interrupt or a timeout ends ctx, and is when evidence is wanted most.
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.watches.Go(func() { w.pods(ctx).follow(ctx, "") })
	w.watches.Go(func() { w.events("").follow(ctx, "") })
	w.watches.Go(func() { w.namespaces().follow(ctx, version) })
	w.watches.Go(func() { w.watchDeletions(ctx, version) })
	w.watches.Go(func() { w.tellWaiting(ctx) })
	w.timeline.begin(cluster.Name)
	w.explaining.Go(func() { w.explainAll(ctx) })
	return w
}

// Emit takes the run's events, to learn of its tests and failures. It never blocks.
func (w *Watcher) Emit(e events.Event) { w.timeline.add(e, time.Now()) }

func (w *Watcher) pods(ctx context.Context) source {
	return sourceOf(w.server.CoreV1().Pods(w.namespace), "", func(object runtime.Object, deleted bool) {
		if pod, ok := object.(*corev1.Pod); ok {
			w.addPod(ctx, pod, deleted)
		}
	})
}

func (w *Watcher) addPod(ctx context.Context, pod *corev1.Pod, deleted bool) {
	if w.cluster.OnPod != nil {
		w.cluster.OnPod(pod)
	}
	owner := w.scope.ownerOf(pod)
	if !w.scope.holds(pod) {
		return
	}
	if deleted {
		w.deleted.add(coreResource("pods", "Pod"), pod)
	}
	var logs []*containerLog
	if owner != clusterPod {
		logs = w.logs.track(ctx, pod, deleted)
	}
	if news := w.history.addPod(pod, owner, logs, deleted); !news.Empty() {
		w.sink.Emit(events.Event{Simulation: &news})
	}
}

func (w *Watcher) events(selector string) source {
	return sourceOf(w.server.CoreV1().Events(w.namespace), selector, func(object runtime.Object, deleted bool) {
		if event, ok := object.(*corev1.Event); ok && w.scope.holds(event) {
			w.history.addEvent(event)
			if deleted {
				w.deleted.add(coreResource("events", "Event"), event)
			}
		}
	})
}

func (w *Watcher) namespaces() source {
	return sourceOf(w.server.CoreV1().Namespaces(), "", func(object runtime.Object, deleted bool) {
		if namespace, ok := object.(*corev1.Namespace); ok && w.scope.addNamespace(namespace.Name) {
			w.history.addNamespace(namespace, deleted)
		}
	})
}

// catchUp reads the cluster as it is now, since the watches may be behind a test that has only just ended.
func (w *Watcher) catchUp(ctx context.Context, sources ...source) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	var lists sync.WaitGroup
	for _, s := range sources {
		lists.Go(func() { _, _ = s.visitAll(ctx) })
	}
	lists.Wait()
}

func (w *Watcher) tellWaiting(ctx context.Context) {
	ticks := time.NewTicker(waitingInterval)
	defer ticks.Stop()
	for ctx.Err() == nil {
		waiting := events.Waiting{Cluster: w.cluster.Name}
		select {
		case <-ticks.C:
			waiting.Lines = w.history.awaited()
		case <-ctx.Done():
		}
		w.sink.Emit(events.Event{Waiting: &waiting})
	}
}

// Stop finishes the evidence and the logs, ends the watch and saves the deleted objects.
// Call it while the cluster is still up. A second call does nothing.
func (w *Watcher) Stop(ctx context.Context) error {
	if !w.timeline.end() {
		return nil
	}
	ctx, cancel := context.WithTimeout(kube.Quiet(ctx), stopTime)
	defer cancel()
	context.AfterFunc(ctx, w.cancel)
	w.explaining.Wait()
	if w.timeline.failures > 0 {
		w.saveTerminating(ctx)
	}
	w.logs.finish(ctx)
	w.cancel()
	w.watches.Wait()
	if rest := w.history.unlisted(); !rest.Empty() {
		w.sink.Emit(events.Event{Simulation: &rest})
	}
	return errors.Join(w.logs.close(), w.deleted.save(w.dir, w.cluster.Redactor), w.scope.failure())
}

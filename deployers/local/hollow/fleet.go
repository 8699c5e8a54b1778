package hollow

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	// A saturated API server shares its time by requests in flight, and the controllers can have hundreds.
	nodeWorkers, leaseWorkers, podWorkers = 16, 256, 32
	requestTime                           = 30 * time.Second
)

// Fleet is a set of hollow nodes that share one client and two watches.
type Fleet struct {
	client kubernetes.Interface
	config Config
	log    *slog.Logger
	// runtime is nil where no container really runs.
	runtime Runtime

	nodes, pods cache.SharedIndexInformer
	// Leases have a queue of their own, so that no flood of pods delays them.
	nodeQueue, leaseQueue workqueue.TypedRateLimitingInterface[string]
	podQueue              workqueue.TypedRateLimitingInterface[*tenant]

	events                 record.EventBroadcaster // set before the workers start
	normalEvents, warnings flowcontrol.PassiveRateLimiter
	// sandboxes holds the open Sandbox of each *tenant.
	sandboxes sync.Map

	mu         sync.Mutex
	machines   map[string]*machine
	size       int
	simulation deployers.Simulation
	// round counts the calls of Recheck.
	round int
	// version is the kubelet version of nodes that register from now on.
	version   string
	lastError error
}

// New returns a fleet without nodes: see Run and Resize.
func New(client kubernetes.Interface, config Config, log *slog.Logger) *Fleet {
	core := client.CoreV1().RESTClient()
	return &Fleet{
		client: client, config: config, log: log, simulation: config.Simulate, machines: map[string]*machine{},
		nodeQueue: newQueue[string](), leaseQueue: newQueue[string](), podQueue: newQueue[*tenant](),
		normalEvents: flowcontrol.NewTokenBucketPassiveRateLimiter(eventsPerSecond, eventBurst),
		warnings:     flowcontrol.NewTokenBucketPassiveRateLimiter(eventsPerSecond, eventBurst),
		nodes: cache.NewSharedIndexInformer(cache.NewListWatchFromClient(core, "nodes", "", fields.Everything()),
			&corev1.Node{}, 0, nil),
		pods: cache.NewSharedIndexInformer(
			cache.NewListWatchFromClient(core, "pods", "", fields.OneTermNotEqualSelector("spec.nodeName", "")), &corev1.Pod{}, 0, nil),
	}
}

func newQueue[Key comparable]() workqueue.TypedRateLimitingInterface[Key] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[Key](20*time.Millisecond, 5*time.Second))
}

// Run registers count nodes and keeps them alive until ctx ends. It outlasts an API server that is down.
func (f *Fleet) Run(ctx context.Context, count int) error {
	if err := f.setSize(count); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	defer func() {
		cancel()
		f.nodeQueue.ShutDown()
		f.leaseQueue.ShutDown()
		f.podQueue.ShutDown()
		working.Wait()
		for t := range f.sandboxes.Range {
			if err := t.(*tenant).closeSandbox(); err != nil {
				f.log.Warn("could not remove a pod's sandbox", "pod", t, "error", err)
			}
		}
	}()
	f.events = record.NewBroadcaster(record.WithContext(ctx))
	f.events.StartRecordingToSink(eventSink{ctx, f.client})
	if err := f.connect(ctx); err != nil {
		return err
	}
	for informer, changed := range map[cache.SharedIndexInformer]func(*packed, bool){f.nodes: f.nodeChanged, f.pods: f.podChanged} {
		if err := informer.SetTransform(f.pack); err != nil {
			return err
		}
		handler, err := informer.AddEventHandler(onChange(changed))
		if err != nil {
			return err
		}
		working.Go(func() { informer.RunWithContext(ctx) })
		if err := kube.Until(ctx, "the hollow nodes' watches", func(context.Context) error { return synced(handler) }); err != nil {
			return err
		}
	}
	start := func(workers int, work func()) {
		for range workers {
			working.Go(work)
		}
	}
	start(nodeWorkers, func() { work(ctx, f, f.nodeQueue, f.syncNode) })
	start(leaseWorkers, func() { work(ctx, f, f.leaseQueue, f.renewLease) })
	start(podWorkers, func() { work(ctx, f, f.podQueue, f.checkPod) })
	<-ctx.Done()
	return nil
}

// connect waits for the API server here, where a watch would back off for seconds.
func (f *Fleet) connect(ctx context.Context) error {
	return kube.Until(ctx, "the API server", func(ctx context.Context) error {
		version, err := serverVersion(ctx, f.client)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.version, f.lastError = version, err
		return err
	})
}

func synced(handler cache.ResourceEventHandlerRegistration) error {
	if !handler.HasSynced() {
		return errors.New("the first list has not arrived")
	}
	return nil
}

func work[Key comparable](
	ctx context.Context, f *Fleet, queue workqueue.TypedRateLimitingInterface[Key], sync func(context.Context, Key) error,
) {
	for {
		key, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		attempt, cancel := context.WithTimeout(ctx, requestTime)
		err := sync(attempt, key)
		cancel()
		switch {
		case err == nil:
			queue.Forget(key)
		case apierrors.IsConflict(err): // the cache is behind
			queue.AddRateLimited(key)
		case ctx.Err() == nil:
			if queue.NumRequeues(key) == 0 {
				f.log.Warn("will retry", "object", key, "error", err)
			}
			f.remember(err)
			queue.AddRateLimited(key)
		}
		queue.Done(key)
	}
}

// remember keeps an error for the message of a wait that fails.
func (f *Fleet) remember(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastError = err
}

func (f *Fleet) couldOwn(node string) bool { return strings.HasPrefix(node, f.config.Prefix+"-") }

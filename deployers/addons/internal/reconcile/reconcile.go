// Package reconcile is the work loop of the add-ons' small controllers.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers       = 8
	shortestRetry = 10 * time.Millisecond
	longestRetry  = time.Second
	// attemptTime frees a worker from a server that accepts and never answers.
	attemptTime = 30 * time.Second
)

// ErrPending asks for another attempt soon, without logging a failure.
var ErrPending = errors.New("not finished yet")

// Run calls handle for each object that informer sees added or changed, never
// twice at once for one object, and again for as long as it fails. The object
// is the informer's own and must not be changed. Run returns when ctx has ended.
func Run[Object any](
	ctx context.Context, log *slog.Logger, informer cache.SharedInformer, handle func(context.Context, Object) error,
) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](shortestRetry, longestRetry))
	defer queue.ShutDown()
	enqueue := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			queue.Add(key)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
	})
	if err != nil {
		return err
	}
	attempt := func(key string) error {
		object, exists, err := informer.GetStore().GetByKey(key)
		if err != nil || !exists {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, attemptTime)
		defer cancel()
		return handle(ctx, object.(Object))
	}

	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
				if err := attempt(key); err == nil {
					queue.Forget(key)
				} else {
					if ctx.Err() == nil && !errors.Is(err, ErrPending) && !apierrors.IsConflict(err) {
						log.Warn("will try again", "object", key, "error", err)
					}
					queue.AddRateLimited(key)
				}
				queue.Done(key)
			}
		})
	}
	informer.RunWithContext(ctx)
	queue.ShutDown()
	running.Wait()
	return nil
}

// IgnoreNotFound returns nil for an API error that says that the object is gone.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

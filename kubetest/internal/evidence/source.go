package evidence

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/kubetest/kubetest/internal/kube"
)

// source is a collection of objects, and what is done with each. Unlike an informer, it holds on to none.
type source struct {
	list     pager.ListPageFunc
	watch    cache.WatchFuncWithContext
	selector string // of fields
	visit    func(object runtime.Object, deleted bool)
}

type client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func sourceOf[List runtime.Object](c client[List], selector string, visit func(runtime.Object, bool)) source {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.List(ctx, options)
	}
	return source{list, c.Watch, selector, visit}
}

// sourceIn returns a resource's objects in a namespace, or in all. The API server does not even send a Secret's data.
func sourceIn(server *kube.Server, r kube.Resource, namespace string, visit func(runtime.Object, bool)) source {
	selector := ""
	switch nameOf(r) {
	case "secrets":
		return sourceOf(server.Metadata.Resource(r.GroupVersionResource).Namespace(namespace), "", visit)
	case "leases.coordination.k8s.io":
		selector = "metadata.namespace!=kube-node-lease" // every node renews one all the time
	}
	return sourceOf(server.Dynamic.Resource(r.GroupVersionResource).Namespace(namespace), selector, visit)
}

func coreResource(name, kind string) kube.Resource {
	return kube.Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: name}, Kind: kind}
}

// nameOf returns the name that kubectl takes, such as deployments.apps.
func nameOf(r kube.Resource) string { return r.GroupResource().String() }

// visitAll visits the objects that there are now, and returns their resource version.
func (s source) visitAll(ctx context.Context) (string, error) {
	versions := make(chan string, 1)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := s.list(ctx, options)
		if err == nil && options.Continue == "" {
			version, _ := meta.NewAccessor().ResourceVersion(page) // every list has one
			versions <- version
		}
		return page, err
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: s.selector}, func(object runtime.Object) error {
		s.visit(object, false)
		return nil
	})
	if err != nil {
		return "", err
	}
	return <-versions, nil
}

// backoff paces the attempts to reach an API server or a node that does not answer.
func backoff() wait.DelayFunc {
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 15 * time.Second}.DelayFunc()
}

// follow visits the changes after a resource version, or without one all objects and then their changes.
// It outlasts a restart of the API server, and ends with ctx or with the resource.
func (s source) follow(ctx context.Context, version string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	endIfFinal := func(err error) {
		if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsBadRequest(err) {
			cancel()
		}
	}
	changes := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector = s.selector
		watcher, err := s.watch(ctx, options)
		endIfFinal(err)
		return watcher, err
	}}
	_ = backoff().Until(ctx, true, false, func(ctx context.Context) (bool, error) {
		if version == "" {
			var err error
			version, err = s.visitAll(ctx)
			endIfFinal(err)
		}
		watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, changes)
		version = "" // the watcher ends when its version is too old
		if err == nil {
			for change := range watcher.ResultChan() {
				if change.Type != watch.Error {
					s.visit(change.Object, change.Type == watch.Deleted)
				}
			}
		}
		return false, nil
	})
}

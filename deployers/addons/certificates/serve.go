package certificates

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	// period is how late a renewal or a second attempt can be.
	period = time.Second
	// roundTime frees the loop from a server that accepts and never answers.
	roundTime = time.Minute
)

type object = unstructured.Unstructured

// controller goes through all its objects whenever any of them changes. A test cluster has few.
type controller struct {
	client      dynamic.Interface
	informers   map[string]cache.SharedIndexInformer // by kind
	apiServerCA []byte
}

func serve(ctx context.Context, self *daemon.Self, _ struct{}) error {
	config, err := kube.Config(self.Ref.Kubeconfig())
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := define(ctx, client); err != nil {
		return err
	}
	self.Started(nil)

	c := &controller{client, map[string]cache.SharedIndexInformer{}, config.CAData}
	changed := make(chan struct{}, 1)
	var running sync.WaitGroup
	defer running.Wait()
	for _, kind := range append(injectable(), certificateKind, issuerKind, clusterIssuerKind, secretKind) {
		informer, err := c.inform(kind, changed)
		if err != nil {
			return err
		}
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	for ticks, said := time.Tick(period), ""; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-ticks:
		}
		if err := c.round(ctx); err != nil && err.Error() != said && ctx.Err() == nil {
			said = err.Error()
			self.Log.Warn("will try again", "error", err)
		}
	}
}

func (c *controller) inform(kind string, changed chan<- struct{}) (cache.SharedIndexInformer, error) {
	resource := c.client.Resource(resourceOf(kind))
	c.informers[kind] = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return resource.List(ctx, o) },
		WatchFuncWithContext: resource.Watch,
	}, &object{}, 0, nil)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, err := c.informers[kind].AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, now any) { notify(now) },
	})
	return c.informers[kind], err
}

func (c *controller) round(ctx context.Context) (failures error) {
	for _, informer := range c.informers {
		if !informer.HasSynced() {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	each := func(handle func(context.Context, *object) error, kinds ...string) {
		for _, kind := range kinds {
			for _, cached := range c.informers[kind].GetStore().List() {
				o := cached.(*object)
				// A write from a stale cache is refused, and the news that is on its way starts another round.
				err := handle(ctx, o)
				if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
					failures = errors.Join(failures, fmt.Errorf("%s %s: %w", kind, cache.MetaObjectToName(o), err))
				}
			}
		}
	}
	each(c.checkIssuer, issuerKind, clusterIssuerKind)
	each(c.issue, certificateKind)
	each(c.inject, injectable()...)
	return failures
}

// get returns the cache's own object, or nil.
func (c *controller) get(kind, namespace, name string) *object {
	cached, _, _ := c.informers[kind].GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	o, _ := cached.(*object)
	return o
}

func (c *controller) resource(o *object) dynamic.ResourceInterface {
	return c.client.Resource(resourceOf(o.GetKind())).Namespace(o.GetNamespace())
}

// field decodes a top-level field, such as spec. It is the zero value if there is none.
func field[T any](o *object, name string) (decoded T, err error) {
	if content, ok := o.Object[name].(map[string]any); ok {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &decoded)
	}
	return decoded, err
}

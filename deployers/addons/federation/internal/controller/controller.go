// Package controller is the reference federation controller. It copies objects
// from a hub to every member, and when one is deleted on the hub it deletes or
// orphans the copies, as the deletion asked.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/deployers/addons/internal/reconcile"
)

// repairTime is how often copies are written again, which undoes changes made in a member.
const repairTime = 30 * time.Second

// Fault is a way to be wrong on purpose.
type Fault string

// The faults, which override what a deletion asked for.
const (
	AlwaysOrphans  Fault = "always-orphans"
	AlwaysCascades Fault = "always-cascades"
)

// Member is a cluster that gets copies.
type Member struct {
	Name   string
	Client dynamic.Interface
}

// Controller spreads the hub's objects.
type Controller struct {
	Hub     dynamic.Interface
	Members []Member
	Fault   Fault
	Log     *slog.Logger
}

func namespaces() schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
}

// federated lists the kinds that are spread.
func federated() []schema.GroupVersionResource {
	return []schema.GroupVersionResource{
		namespaces(),
		{Version: "v1", Resource: "secrets"},
		{Group: "apps", Version: "v1", Resource: "daemonsets"},
		{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"},
	}
}

// Run works until ctx ends.
func (c Controller) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, kind := range federated() {
		group.Go(func() error {
			return reconcile.Run(ctx, c.Log.With("kind", kind.Resource), watch(c.Hub, kind, repairTime),
				func(ctx context.Context, object *unstructured.Unstructured) error { return c.sync(ctx, kind, object) })
		})
	}
	return group.Wait()
}

func watch(client dynamic.Interface, kind schema.GroupVersionResource, resync time.Duration) cache.SharedInformer {
	return cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc:  listAll(client.Resource(kind)),
		WatchFuncWithContext: client.Resource(kind).Watch,
	}, &unstructured.Unstructured{}, resync)
}

func listAll(objects dynamic.ResourceInterface) cache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return objects.List(ctx, options)
	}
}

func (c Controller) sync(ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured) error {
	switch {
	case isSystem(kind, object):
		return nil
	case object.GetDeletionTimestamp() != nil:
		return c.finishDeletion(ctx, kind, object)
	case !isHeld(object):
		// No copy may exist before its deletion is sure to pass through us.
		return c.hold(ctx, kind, object)
	}
	copied := copyOf(object)
	return c.inEachMember(kind, object, func(copies dynamic.ResourceInterface) error {
		_, err := copies.Apply(ctx, copied.GetName(), copied, metav1.ApplyOptions{FieldManager: "kubetest-federation", Force: true})
		return err
	})
}

// isSystem reports whether every API server has its own such object.
func isSystem(kind schema.GroupVersionResource, object *unstructured.Unstructured) bool {
	if kind == namespaces() {
		return object.GetName() == metav1.NamespaceDefault || strings.HasPrefix(object.GetName(), "kube-")
	}
	return strings.HasPrefix(object.GetNamespace(), "kube-")
}

// copyOf returns object without what belongs to the hub alone.
func copyOf(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := object.DeepCopy()
	delete(copied.Object, "metadata")
	delete(copied.Object, "status")
	copied.SetNamespace(object.GetNamespace())
	copied.SetName(object.GetName())
	copied.SetLabels(object.GetLabels())
	annotations := object.GetAnnotations()
	delete(annotations, appsv1.DeprecatedTemplateGeneration) // each API server counts for itself
	copied.SetAnnotations(annotations)
	return copied
}

// inEachMember goes on after a failure: one member must not keep the others waiting.
func (c Controller) inEachMember(
	kind schema.GroupVersionResource, object *unstructured.Unstructured, do func(dynamic.ResourceInterface) error,
) error {
	failures := make([]error, len(c.Members))
	var calls sync.WaitGroup
	for i, member := range c.Members {
		calls.Go(func() {
			if err := do(member.Client.Resource(kind).Namespace(object.GetNamespace())); err != nil {
				failures[i] = fmt.Errorf("%s: %w", member.Name, err)
			}
		})
	}
	calls.Wait()
	return errors.Join(failures...)
}

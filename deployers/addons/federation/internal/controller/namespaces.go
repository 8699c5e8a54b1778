package controller

import (
	"context"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/deployers/addons/internal/reconcile"
)

// Namespaces empties and releases the deleted namespaces of one API server. It
// stands in for the controller manager's namespace controller, which waits five
// seconds before it starts, and on the hub would cascade every deletion.
type Namespaces struct {
	Client    dynamic.Interface
	Discovery discovery.DiscoveryInterface
	Log       *slog.Logger
}

// Run works until ctx ends.
func (n Namespaces) Run(ctx context.Context) error {
	return reconcile.Run(ctx, n.Log, watch(n.Client, namespaces(), 0), n.sync)
}

func (n Namespaces) sync(ctx context.Context, namespace *unstructured.Unstructured) error {
	holders, _, err := unstructured.NestedStringSlice(namespace.Object, "spec", "finalizers")
	at := slices.Index(holders, string(corev1.FinalizerKubernetes))
	if err != nil || at < 0 || namespace.GetDeletionTimestamp() == nil {
		return err
	}
	if err := n.empty(ctx, namespace.GetName()); err != nil {
		return err
	}
	namespace = namespace.DeepCopy()
	if err := unstructured.SetNestedStringSlice(namespace.Object, slices.Delete(holders, at, at+1), "spec", "finalizers"); err != nil {
		return err
	}
	_, err = n.Client.Resource(namespaces()).Update(ctx, namespace, metav1.UpdateOptions{}, "finalize")
	return reconcile.IgnoreNotFound(err)
}

// empty deletes what the namespace holds, and succeeds once it finds nothing.
func (n Namespaces) empty(ctx context.Context, namespace string) error {
	served, err := n.Discovery.ServerPreferredNamespacedResources()
	if err != nil {
		return err
	}
	deletable := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served)
	kinds, err := discovery.GroupVersionResources(deletable)
	if err != nil {
		return err
	}
	// A list can wait a tenth of a second for the server's cache, and there are some thirty kinds.
	var lists errgroup.Group
	for kind := range kinds {
		lists.Go(func() error { return n.deleteAll(ctx, kind, namespace) })
	}
	return lists.Wait()
}

// deleteAll succeeds only if there was nothing to delete.
func (n Namespaces) deleteAll(ctx context.Context, kind schema.GroupVersionResource, namespace string) error {
	objects := n.Client.Resource(kind).Namespace(namespace)
	list, err := objects.List(ctx, metav1.ListOptions{})
	if err != nil || len(list.Items) == 0 {
		return err
	}
	for _, object := range list.Items {
		if object.GetDeletionTimestamp() != nil {
			continue
		}
		if err := objects.Delete(ctx, object.GetName(), contentOptions(kind)); reconcile.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return reconcile.ErrPending
}

// contentOptions orphans the copies of a namespace's content: they share the
// fate of the namespace's own copies. No kubelet would end a grace period.
func contentOptions(kind schema.GroupVersionResource) metav1.DeleteOptions {
	options := *metav1.NewDeleteOptions(0)
	if !slices.Contains(federated(), kind) {
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	}
	return options
}

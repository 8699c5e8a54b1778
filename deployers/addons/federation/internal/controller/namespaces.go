package controller

import (
	"context"
	"log/slog"
	"slices"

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
	kinds, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served))
	if err != nil {
		return err
	}
	var pending error
	for kind := range kinds {
		objects := n.Client.Resource(kind).Namespace(namespace)
		list, err := objects.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			pending = reconcile.ErrPending
			if object.GetDeletionTimestamp() != nil {
				continue
			}
			if err := objects.Delete(ctx, object.GetName(), contentOptions(kind)); reconcile.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return pending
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

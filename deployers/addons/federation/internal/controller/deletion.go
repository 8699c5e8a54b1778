package controller

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/deployers/addons/internal/reconcile"
)

// An object gets two finalizers in advance: this one, and "orphan". The API
// server strips "orphan" when a deletion asks to cascade, and keeps it when the
// deletion asks to orphan or says nothing. That is how the request reaches us.
const finalizer = "federation.kubernetes.io/delete-from-underlying-clusters"

func isHeld(object *unstructured.Unstructured) bool {
	return slices.Contains(object.GetFinalizers(), finalizer) &&
		slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

func (c Controller) hold(ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured) error {
	return c.setFinalizers(ctx, kind, object, append(othersFinalizers(object), finalizer, metav1.FinalizerOrphanDependents))
}

// finishDeletion releases object once its copies are dealt with in every member.
func (c Controller) finishDeletion(ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured) error {
	remaining := othersFinalizers(object)
	if len(remaining) == len(object.GetFinalizers()) {
		return nil
	}
	orphan := slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
	if c.Fault != "" {
		orphan = c.Fault == AlwaysOrphans
	}
	if !orphan && slices.Contains(object.GetFinalizers(), finalizer) {
		err := c.inEachMember(kind, object, func(copies dynamic.ResourceInterface) error {
			return deleteCopy(ctx, copies, object.GetName())
		})
		if err != nil {
			return err
		}
	}
	if err := c.setFinalizers(ctx, kind, object, remaining); err != nil {
		return err
	}
	c.Log.Info("released", "kind", kind.Resource, "namespace", object.GetNamespace(), "name", object.GetName(), "orphaned", orphan)
	return nil
}

// deleteCopy succeeds only on the member's own word that the copy is gone.
func deleteCopy(ctx context.Context, copies dynamic.ResourceInterface, name string) error {
	copied, err := copies.Get(ctx, name, metav1.GetOptions{})
	if err == nil && copied.GetDeletionTimestamp() == nil {
		err = copies.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if err == nil {
		return reconcile.ErrPending
	}
	return reconcile.IgnoreNotFound(err)
}

// othersFinalizers leaves out ours, and those of the garbage collector that the hub lacks.
func othersFinalizers(object *unstructured.Unstructured) []string {
	return slices.DeleteFunc(object.GetFinalizers(), func(name string) bool {
		return name == finalizer || name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	})
}

func (c Controller) setFinalizers(
	ctx context.Context, kind schema.GroupVersionResource, object *unstructured.Unstructured, finalizers []string,
) error {
	object = object.DeepCopy()
	object.SetFinalizers(finalizers)
	_, err := c.Hub.Resource(kind).Namespace(object.GetNamespace()).Update(ctx, object, metav1.UpdateOptions{})
	return reconcile.IgnoreNotFound(err)
}

// Package greeting holds the operator's reconciler and its webhook.
package greeting

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "example.com/controller/api/v1"
)

// hellos gives the word for each language that the operator speaks.
func hellos() map[string]string {
	return map[string]string{"en": "Hello", "fr": "Bonjour", "es": "Hola"}
}

// Setup adds the reconciler and the webhook to a manager.
func Setup(manager ctrl.Manager) error {
	if err := ctrl.NewWebhookManagedBy(manager, &v1.Greeting{}).WithDefaulter(webhook{}).WithValidator(webhook{}).Complete(); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).For(&v1.Greeting{}).Owns(&corev1.ConfigMap{}).Complete(reconciler{manager.GetClient()})
}

type reconciler struct{ client.Client }

// Reconcile keeps a Greeting's ConfigMap and status in step with its spec.
func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var greeting v1.Greeting
	if err := r.Get(ctx, request.NamespacedName, &greeting); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	message := fmt.Sprintf("%s, %s!", hellos()[greeting.Spec.Language], greeting.Spec.Who)
	card := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: greeting.Namespace, Name: greeting.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, card, func() error {
		card.Data = map[string]string{"message": message}
		return ctrl.SetControllerReference(&greeting, card, r.Scheme())
	})
	if err != nil || greeting.Status.Message == message {
		return ctrl.Result{}, err
	}
	greeting.Status.Message = message
	return ctrl.Result{}, r.Status().Update(ctx, &greeting)
}

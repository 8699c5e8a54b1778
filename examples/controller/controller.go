// Package controller is an example of a project that tests itself with kubetest.
// It keeps, for each Service that has a load balancer, a ConfigMap with its address.
package controller

import (
	"cmp"
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Run watches the Services of one namespace until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface, namespace string) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	context.AfterFunc(ctx, queue.ShutDown)
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace))
	defer factory.Shutdown()
	services := factory.Core().V1().Services()
	enqueue := func(object any) { queue.Add(object.(*corev1.Service).Name) }
	if _, err := services.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
	}); err != nil {
		return err
	}
	factory.Start(ctx.Done())

	for name, ended := queue.Get(); !ended; name, ended = queue.Get() {
		service, err := services.Lister().Services(namespace).Get(name)
		if err == nil {
			err = publish(ctx, client, service)
		}
		if err == nil || apierrors.IsNotFound(err) {
			queue.Forget(name)
		} else if ctx.Err() == nil {
			slog.Error("publish an address", "service", name, "error", err)
			queue.AddRateLimited(name)
		}
		queue.Done(name)
	}
	return nil
}

// publish makes the Service own its ConfigMap, so that deleting one deletes the other.
func publish(ctx context.Context, client kubernetes.Interface, service *corev1.Service) error {
	configMaps, name := client.CoreV1().ConfigMaps(service.Namespace), service.Name+"-address"
	ingress := service.Status.LoadBalancer.Ingress
	if len(ingress) == 0 {
		return configMaps.Delete(ctx, name, metav1.DeleteOptions{})
	}
	owner := applymetav1.OwnerReference().WithAPIVersion("v1").WithKind("Service").WithName(service.Name).WithUID(service.UID)
	config := applycorev1.ConfigMap(name, service.Namespace).WithOwnerReferences(owner).
		WithData(map[string]string{"host": cmp.Or(ingress[0].IP, ingress[0].Hostname)})
	_, err := configMaps.Apply(ctx, config, metav1.ApplyOptions{FieldManager: "address-controller", Force: true})
	return err
}

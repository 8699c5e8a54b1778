package google

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	// answerTime is all that a dead API server costs.
	answerTime = 5 * time.Second
	// The cloud controller holds a Service by these until its external balancer is gone.
	balancerFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	externalFinalizer = "gke.networking.io/l4-netlb-v1"

	services = "services"
)

// exposer is a Service, an Ingress or a Gateway, for which a controller may have made a balancer.
type exposer struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Type corev1.ServiceType `json:"type"`
	} `json:"spec"`
}

// release has the cluster's controllers remove their balancers, since the inventory cannot recognise all of those.
// It takes at most a quarter of the time that is left. Neither a dead server nor a stuck object is an error.
func (o ownership) release(ctx context.Context, client kubernetes.Interface) error {
	if err := answers(kube.Quiet(ctx), client); err != nil {
		o.Log.Warn("the API server does not answer, so what was made for an Ingress or a Gateway may stay: " + err.Error())
		return nil
	}
	// A controller that stops halfway may already have deleted the firewall rule that shows whose the rest is.
	items, err := o.inventory(ctx)
	if err != nil {
		return err
	}
	o.learn(items)

	limit := Timeouts()[control.LoadBalancerCreate]
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline) / 4
	}
	ctx, cancel := context.WithTimeout(kube.Quiet(ctx), limit)
	defer cancel()
	api := client.CoreV1().RESTClient()
	err = kube.Until(ctx, "the controllers to remove their balancers", func(ctx context.Context) error {
		return errors.Join(
			o.clear(ctx, api, "/apis/gateway.networking.k8s.io/v1", "gateways"),
			o.clear(ctx, api, "/apis/networking.k8s.io/v1", "ingresses"),
			o.clear(ctx, api, "/api/v1", services))
	})
	if err != nil {
		o.Log.Warn(err.Error())
	}
	return nil
}

// answers asks for something stored, since a server whose etcd is dead still tells its version.
func answers(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	_, err := client.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	return err
}

// clear notes and then deletes the exposers of one resource. It returns nil once it finds none.
func (o ownership) clear(ctx context.Context, api rest.Interface, group, resource string) error {
	found, err := exposers(ctx, api, group, resource)
	if err != nil {
		return fmt.Errorf("list the %s: %w", resource, err)
	}
	o.note(resource, found)
	var left []error
	for _, e := range found {
		name := path.Join(resource, e.Namespace, e.Name)
		if e.DeletionTimestamp == nil {
			err := api.Delete().AbsPath(group, "namespaces", e.Namespace, resource, e.Name).Do(ctx).Error()
			if err != nil && !apierrors.IsNotFound(err) {
				left = append(left, fmt.Errorf("delete %s: %w", name, err))
				continue
			}
			o.Log.Info("deleting " + name)
		}
		left = append(left, fmt.Errorf("%s is held by %s", name, strings.Join(e.Finalizers, ", ")))
	}
	return errors.Join(left...)
}

// exposers finds none of a resource that is not served.
func exposers(ctx context.Context, api rest.Interface, group, resource string) ([]exposer, error) {
	data, err := api.Get().AbsPath(group, resource).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var list struct {
		Items []exposer `json:"items"`
	}
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	// A Service whose type was changed keeps the finalizer for as long as it has a balancer.
	return slices.DeleteFunc(list.Items, func(e exposer) bool {
		return resource == services && e.Spec.Type != corev1.ServiceTypeLoadBalancer && !slices.Contains(e.Finalizers, balancerFinalizer)
	}), err
}

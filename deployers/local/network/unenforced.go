package network

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// reportUnenforced names each object that asks of the network what it does not do.
func (n *Network) reportUnenforced(life context.Context) {
	client, notices := n.config.Client, n.config.Notices
	onNew(life, client.NetworkingV1().RESTClient(), "networkpolicies", func(*networkingv1.NetworkPolicy) bool { return true },
		func(name cache.ObjectName) {
			notices.Warn(fmt.Sprintf("not enforced on local: the NetworkPolicy %s; all pods reach each other", name))
		})
	isLocal := func(s *corev1.Service) bool {
		return ptr.Deref(s.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal
	}
	onNew(life, client.CoreV1().RESTClient(), "services", isLocal, func(name cache.ObjectName) {
		notices.Warn(fmt.Sprintf("not enforced on local: internalTrafficPolicy of the Service %s, which leads to the pods of %s alone",
			name, n.config.Node))
	})
}

// onNew calls report for each object that is created as, or becomes, one that matches.
func onNew[Kind any, Object interface {
	*Kind
	runtime.Object
}](life context.Context, client cache.Getter, resource string, matches func(Object) bool, report func(cache.ObjectName),
) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, "", fields.Everything()),
		ObjectType:    Object(new(Kind)),
		Handler: cache.FilteringResourceEventHandler{
			FilterFunc: func(item any) bool {
				object, is := item.(Object)
				return is && matches(object)
			},
			Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(item any) {
				if name, err := cache.ObjectToName(item); err == nil {
					report(name)
				}
			}},
		},
	})
	go informer.RunWithContext(life)
}

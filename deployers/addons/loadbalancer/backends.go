package loadbalancer

import (
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	listers "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/utils/ptr"
)

// backends finds where the connections to one port of a Service may go.
type backends interface {
	addresses(service *corev1.Service, port corev1.ServicePort, nodes []*corev1.Node) ([]string, error)
}

// inOrder spreads connections over addresses. With affinity all go the same
// way, since every client is this machine.
func inOrder(service *corev1.Service, addresses []string) []string {
	if service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		slices.Sort(addresses)
	} else {
		rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	}
	return addresses
}

// endpoints reads the cluster's EndpointSlices.
type endpoints struct{ lister listers.EndpointSliceLister }

// endpoint is one with the number of a port.
type endpoint struct {
	discoveryv1.Endpoint
	port int32
}

func (e endpoints) ready(service *corev1.Service, port corev1.ServicePort) []endpoint {
	selector := labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name})
	all, _ := e.lister.EndpointSlices(service.Namespace).List(selector) // a cache has no errors
	var ready []endpoint
	for _, slice := range all {
		at := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return p.Name != nil && *p.Name == port.Name })
		if at < 0 {
			continue
		}
		for _, one := range readyIn(slice) {
			ready = append(ready, endpoint{one, ptr.Deref(slice.Ports[at].Port, 0)})
		}
	}
	return ready
}

func readyIn(slice *discoveryv1.EndpointSlice) []discoveryv1.Endpoint {
	return slices.DeleteFunc(slices.Clone(slice.Endpoints), func(e discoveryv1.Endpoint) bool {
		return e.Conditions.Ready != nil && !*e.Conditions.Ready
	})
}

// nodePorts reaches real pods as a cloud does: through kube-proxy on the nodes.
type nodePorts struct{ endpoints }

func (n nodePorts) addresses(service *corev1.Service, port corev1.ServicePort, nodes []*corev1.Node) ([]string, error) {
	if port.NodePort == 0 {
		return nil, errors.New("the Service has no node port")
	}
	hasPod := map[string]bool{}
	for _, endpoint := range n.ready(service, port) {
		if endpoint.NodeName != nil {
			hasPod[*endpoint.NodeName] = true
		}
	}
	var addresses []string
	for _, node := range nodes {
		at := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
		if at >= 0 && (hasPod[node.Name] || service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal) {
			addresses = append(addresses, net.JoinHostPort(node.Status.Addresses[at].Address, strconv.Itoa(int(port.NodePort))))
		}
	}
	return addresses, nil
}

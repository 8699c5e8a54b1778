package loadbalancer

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/localnet"
)

// hollowPods leads each connection to one ready pod of hollow nodes: to the pod itself if it is real, and else to its responder.
type hollowPods struct {
	*responders
	isReal func(namespace, name string) (bool, error)
}

func (h hollowPods) addresses(service *corev1.Service, port corev1.ServicePort, _ []*corev1.Node) ([]string, error) {
	ready := slices.DeleteFunc(h.ready(service, port), func(e endpoint) bool { return podName(e.Endpoint) == "" })
	if len(ready) == 0 {
		return nil, nil
	}
	byName := map[string]endpoint{}
	for _, e := range ready {
		byName[podName(e.Endpoint)] = e
	}
	name := inOrder(service, slices.Collect(maps.Keys(byName)))[0]
	if real, err := h.isReal(service.Namespace, name); err != nil || real {
		return []string{net.JoinHostPort(byName[name].Addresses[0], strconv.Itoa(int(byName[name].port)))}, err
	}
	address, err := h.addressOf(types.NamespacedName{Namespace: service.Namespace, Name: name})
	return []string{address}, err
}

func isRealIn(ctx context.Context, client kubernetes.Interface) func(namespace, name string) (bool, error) {
	return func(namespace, name string) (bool, error) {
		pod, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
			return strings.HasPrefix(s.ContainerID, "real://")
		}), nil
	}
}

// hollowDialer reaches responders on this machine, and real pods inside their cluster.
func hollowDialer(ref deployers.Ref) dialer {
	return func(ctx context.Context, address string) (stream, error) {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		if target.Addr().IsLoopback() {
			return dialDirect(ctx, address)
		}
		conn, err := localnet.Dial(ctx, ref, "tcp", target)
		if err != nil {
			return nil, err
		}
		return conn.(*net.TCPConn), nil
	}
}

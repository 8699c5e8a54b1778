package hollow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// purpose is why room is reserved for a pod.
type purpose int

const (
	forAdmission purpose = iota
	// forAdoption is for a pod that was admitted before, and is never refused.
	forAdoption
	forResize
)

// demand is the room that a pod takes on its node.
type demand struct {
	// amounts are in millicores for CPU, and otherwise in whole units.
	amounts map[corev1.ResourceName]int64
	ports   []corev1.ContainerPort
}

func demandOf(pod *corev1.Pod) *demand {
	d := &demand{amounts: map[corev1.ResourceName]int64{corev1.ResourcePods: 1}}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		d.amounts[name] = amount(name, quantity)
	}
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return !isSidecar(&c) })
	for _, c := range slices.Concat(sidecars, pod.Spec.Containers) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				d.ports = append(d.ports, port)
			}
		}
	}
	return d
}

func amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func (t *tenant) reserve(ctx context.Context, pod *corev1.Pod, purpose purpose) (why complaint, err error) {
	wanted := demandOf(pod)
	try := func(node *corev1.Node) {
		t.fleet.with(t.node, func(m *machine) {
			var others []*demand
			for _, other := range m.tenants {
				if other != t && other.demand != nil {
					others = append(others, other.demand)
				}
			}
			switch purpose {
			case forAdmission:
				why = refusal(pod, node, wanted, others)
			case forResize:
				why = resizeRefusal(node, wanted, others)
			}
			if why.reason == "" && !finished(pod) {
				t.demand = wanted
			}
		})
	}
	node := new(corev1.Node)
	cached, err := unpack(t.fleet.nodes.GetStore(), t.node, node)
	if err != nil {
		return why, err
	}
	if cached || purpose == forAdoption {
		if try(node); why.reason == "" || purpose == forResize {
			return why, nil
		}
	}
	// A refusal is final, so it must not rest on a cache that is behind the scheduler's.
	if node, err = t.fleet.client.CoreV1().Nodes().Get(ctx, t.node, metav1.GetOptions{}); err != nil {
		return complaint{}, err
	}
	try(node)
	return why, nil
}

// refusal returns the first reason that a kubelet would find not to admit a pod.
func refusal(pod *corev1.Pod, node *corev1.Node, wanted *demand, others []*demand) complaint {
	if why := forbiddenSysctl(pod); why.reason != "" {
		return why
	}
	if os, set := pod.Labels[corev1.LabelOSStable]; set && os != "linux" {
		return complaint{
			"PodOSSelectorNodeLabelDoesNotMatch", "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label",
		}
	}
	if pod.Spec.OS != nil && pod.Spec.OS.Name != corev1.Linux {
		return complaint{"PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS"}
	}
	if why := shortage(node, wanted, others); why.reason != "" {
		return why
	}
	failed := func(predicate, why string) complaint {
		return complaint{predicate, fmt.Sprintf("Predicate %s failed: %s", predicate, why)}
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches { // an affinity that cannot be parsed matches nothing
		return failed("NodeAffinity", "node(s) didn't match Pod's node affinity/selector")
	}
	if slices.ContainsFunc(others, wanted.sharesPort) {
		return failed("NodePorts", "node(s) didn't have free ports for the requested pod ports")
	}
	evicts := func(taint *corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }
	if _, found := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, evicts, true); found {
		return failed("TaintToleration", "node(s) had taints that the pod didn't tolerate")
	}
	return complaint{}
}

func resizeRefusal(node *corev1.Node, wanted *demand, others []*demand) complaint {
	for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceCPU} {
		if capacity := amount(name, node.Status.Allocatable[name]); wanted.amounts[name] > capacity {
			return complaint{corev1.PodReasonInfeasible, fmt.Sprintf("Node didn't have enough capacity: %s, requested: %d, capacity: %d",
				name, wanted.amounts[name], capacity)}
		}
	}
	if why := shortage(node, wanted, others); why.reason != "" {
		return complaint{corev1.PodReasonDeferred, why.message}
	}
	return complaint{}
}

func shortage(node *corev1.Node, wanted *demand, others []*demand) complaint {
	first := []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for _, name := range slices.Concat(first, slices.Sorted(maps.Keys(wanted.amounts))) {
		allocatable, listed := node.Status.Allocatable[name]
		// An extended resource that the node does not list is somebody else's to manage.
		if wanted.amounts[name] == 0 || !listed && strings.Contains(string(name), "/") {
			continue
		}
		var used int64
		for _, other := range others {
			used += other.amounts[name]
		}
		if capacity := amount(name, allocatable); wanted.amounts[name] > capacity-used {
			return complaint{"OutOf" + string(name), fmt.Sprintf(
				"Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d", name, wanted.amounts[name], used, capacity)}
		}
	}
	return complaint{}
}

func (d *demand) sharesPort(other *demand) bool {
	const everywhere = "0.0.0.0"
	for _, a := range d.ports {
		for _, b := range other.ports {
			here, there := cmp.Or(a.HostIP, everywhere), cmp.Or(b.HostIP, everywhere)
			if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (here == there || here == everywhere || there == everywhere) {
				return true
			}
		}
	}
	return false
}

func forbiddenSysctl(pod *corev1.Pod) complaint {
	if pod.Spec.SecurityContext == nil {
		return complaint{}
	}
	for _, sysctl := range pod.Spec.SecurityContext.Sysctls {
		switch strings.ReplaceAll(sysctl.Name, "/", ".") {
		case "kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range",
			"net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
			"net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes",
			"net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem":
		default:
			return complaint{"SysctlForbidden", fmt.Sprintf("forbidden sysctl: %q not allowlisted", sysctl.Name)}
		}
	}
	return complaint{}
}

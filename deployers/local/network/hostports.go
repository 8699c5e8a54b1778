package network

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// hostPortTable takes a table's name, the rules of its ports, and the pod's address. The
// last chain lets the pod answer itself, and those who come from the node's loopback.
const hostPortTable = `table ip %s {
	chain ports { %s }
	chain prerouting { type nat hook prerouting priority -100; jump ports; }
	chain output { type nat hook output priority -100; jump ports; }
	chain postrouting { type nat hook postrouting priority 100; ip saddr { 127.0.0.0/8, %s } ip daddr %[3]s masquerade; }
}`

// OpenHostPorts leads a pod's host ports, on its node's address, to the pod, until close is called.
func (n *Network) OpenHostPorts(ctx context.Context, pod *corev1.Pod) (close func() error, err error) {
	var rules strings.Builder
	for _, c := range kube.Containers(&pod.Spec) {
		for _, port := range c.Ports {
			on := pod.Status.HostIP
			if address, err := netip.ParseAddr(port.HostIP); err == nil && address.Is4() && !address.IsUnspecified() {
				on = address.String()
			}
			if port.HostPort != 0 && !pod.Spec.HostNetwork {
				fmt.Fprintf(&rules, "ip daddr %s %s dport %d dnat to %s:%d; ",
					on, strings.ToLower(string(port.Protocol)), port.HostPort, pod.Status.PodIP, port.ContainerPort)
			}
		}
	}
	nft, missing := findNft()
	if rules.Len() == 0 || missing != nil {
		return func() error { return nil }, nil
	}
	change := func(ctx context.Context, script string) error {
		logPath := filepath.Join(n.config.LogDir, "host-ports.log")
		code, err := n.run(ctx, []string{nft, script}, logPath)
		if code != 0 {
			return fmt.Errorf("change the host ports: %s", proc.Tail(logPath))
		}
		return err
	}
	table := "pod-" + string(pod.UID)
	err = change(ctx, fmt.Sprintf(hostPortTable, table, &rules, pod.Status.PodIP))
	return func() error { return change(n.life, "delete table ip "+table) }, err
}

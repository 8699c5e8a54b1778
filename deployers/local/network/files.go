package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// Hostname is what a kubelet calls a pod inside.
func Hostname(pod *corev1.Pod) string {
	short, full := hostnames(pod)
	if pod.Spec.HostNetwork {
		return pod.Spec.NodeName
	}
	if ptr.Deref(pod.Spec.SetHostnameAsFQDN, false) {
		return cmp.Or(full, short)
	}
	return short
}

// hostnames has no full name for a pod without a subdomain.
func hostnames(pod *corev1.Pod) (short, full string) {
	if override := pod.Spec.HostnameOverride; override != nil {
		return *override, ""
	}
	short = cmp.Or(pod.Spec.Hostname, pod.Name)
	short = strings.TrimRight(short[:min(len(short), validation.DNS1123LabelMaxLength)], "-.")
	if pod.Spec.Subdomain != "" {
		full = strings.Join([]string{short, pod.Spec.Subdomain, pod.Namespace, "svc", Domain}, ".")
	}
	return short, full
}

// Hosts is the /etc/hosts that a kubelet writes.
func Hosts(pod *corev1.Pod) string {
	const loopback = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	short, full := hostnames(pod)
	text := "# Kubernetes-managed hosts file.\n" + loopback + pod.Status.PodIP + "\t" + strings.TrimSpace(full+"\t"+short) + "\n"
	if pod.Spec.HostNetwork {
		text = "# Kubernetes-managed hosts file (host network).\n" + loopback + pod.Status.HostIP + "\t" + pod.Spec.NodeName + "\n"
	}
	if len(pod.Spec.HostAliases) > 0 {
		text += "\n# Entries added by HostAliases.\n"
	}
	for _, alias := range pod.Spec.HostAliases {
		text += alias.IP + "\t" + strings.Join(alias.Hostnames, "\t") + "\n"
	}
	return text
}

// ResolvConf is the /etc/resolv.conf that a kubelet writes.
func (p Plan) ResolvConf(pod *corev1.Pod) string { return p.resolvConf(pod, machineResolver().Search) }

// resolvConf gives the node's policy the cluster's name server too, which passes queries on to the machine's.
func (p Plan) resolvConf(pod *corev1.Pod, searches []string) string {
	servers := []string{p.DNS().String()}
	var options []string
	switch policy := pod.Spec.DNSPolicy; {
	case policy == corev1.DNSNone:
		servers, searches = nil, nil
	case policy == corev1.DNSClusterFirstWithHostNet || policy != corev1.DNSDefault && !pod.Spec.HostNetwork:
		searches = append([]string{pod.Namespace + ".svc." + Domain, "svc." + Domain, Domain}, searches...)
		options = []string{"ndots:5"}
	}
	own := ptr.Deref(pod.Spec.DNSConfig, corev1.PodDNSConfig{})
	for _, option := range own.Options {
		options = slices.DeleteFunc(options, func(other string) bool { return strings.HasPrefix(other+":", option.Name+":") })
		options = append(options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
	}
	var text strings.Builder
	if searches = union(searches, own.Searches); len(searches) > 0 {
		fmt.Fprintln(&text, "search", strings.Join(searches, " "))
	}
	for _, server := range union(servers, own.Nameservers) {
		fmt.Fprintln(&text, "nameserver", server)
	}
	if len(options) > 0 {
		fmt.Fprintln(&text, "options", strings.Join(options, " "))
	}
	return text.String()
}

func union(first, second []string) (all []string) {
	for _, item := range slices.Concat(first, second) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

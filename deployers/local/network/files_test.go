package network

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestResolvConf(t *testing.T) {
	const (
		search = "search shop.svc.cluster.local svc.cluster.local cluster.local lan"
		server = "\nnameserver 10.0.0.10\n"
	)
	for spec, want := range map[string]string{
		`{}`:                   search + server + "options ndots:5\n",
		`{hostNetwork: true}`:  "search lan" + server,
		`{dnsPolicy: Default}`: "search lan" + server,
		`{hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}`:            search + server + "options ndots:5\n",
		`{dnsConfig: {searches: [lan, more]}}`:                               search + " more" + server + "options ndots:5\n",
		`{dnsConfig: {options: [{name: ndots, value: "2"}, {name: edns0}]}}`: search + server + "options ndots:2 edns0\n",
		`{dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.53]}}`:          "nameserver 192.0.2.53\n",
	} {
		pod := new(corev1.Pod)
		pod.Namespace = "shop"
		if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
			t.Fatal(err)
		}
		if got := (Plan{Services: netip.MustParsePrefix("10.0.0.0/16")}).resolvConf(pod, []string{"lan"}); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

package kind

import (
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

func TestTheAPIServersServiceAddress(t *testing.T) {
	for want, networking := range map[string]v1alpha4.Networking{
		"10.96.0.1":     {},
		"fd00:10:96::1": {IPFamily: v1alpha4.IPv6Family},
		"10.0.0.129":    {IPFamily: v1alpha4.DualStackFamily, ServiceSubnet: "10.0.0.130/25,fd00::/112"},
	} {
		if got, err := apiServiceAddress(&v1alpha4.Cluster{Networking: networking}); err != nil || got.String() != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}

package controlplane

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

// advertisedRange holds the address that each API server advertises, since the "kubernetes"
// Service may not point at loopback. The range is reserved for documentation.
const advertisedRange = "192.0.2.0/24"

// advertisedAddresses are those that replicas take in turn.
func advertisedAddresses() (all []string) {
	for host := 1; host < 255; host++ {
		all = append(all, fmt.Sprint("192.0.2.", host))
	}
	return all
}

// Ranges returns the addresses that Services get, and those that the API servers advertise, under the user's flags.
// What the API server would refuse is taken to be the default.
func (c Config) Ranges() (services, advertised netip.Prefix) {
	theirs := flags(c.Flags[APIServer])
	ranges, _ := theirs.value("service-cluster-ip-range")
	first, _, _ := strings.Cut(ranges, ",")
	services, _ = netip.ParsePrefix(first)
	address, _ := theirs.value("advertise-address")
	advertised, _ = netip.ParsePrefix(address + "/32")
	return cmp.Or(services, netip.MustParsePrefix(serviceRange)), cmp.Or(advertised, netip.MustParsePrefix(advertisedRange))
}

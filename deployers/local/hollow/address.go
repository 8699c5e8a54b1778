package hollow

import "net/netip"

// IsNodeAddress says whether an address is of the range that hollow nodes have theirs from.
func IsNodeAddress(address netip.Addr) bool {
	return netip.PrefixFrom(nodeIP(0), 16).Contains(address)
}

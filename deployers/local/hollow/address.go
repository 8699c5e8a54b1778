package hollow

import "net/netip"

// NodeRange holds the address of every hollow node.
func NodeRange() netip.Prefix { return netip.PrefixFrom(nodeIP(0), 16).Masked() }

// PodRange holds each node's range of pod addresses.
func PodRange() netip.Prefix { return netip.PrefixFrom(podIP(0, 0), 10) }

// GatewayOf is the first address in the range of a pod's node, which no pod gets.
func GatewayOf(pod netip.Addr) netip.Addr { return netip.PrefixFrom(pod, 24).Masked().Addr().Next() }

// IsNodeAddress says whether an address is in NodeRange.
func IsNodeAddress(address netip.Addr) bool { return NodeRange().Contains(address) }

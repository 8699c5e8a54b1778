package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/internal/usernet"
)

const sandboxDevice = "eth0"

// setUpRouter sets up the host's network, and returns its uplink.
func setUpRouter(settings hostSettings) (*os.File, error) {
	loopback, err := setUpLoopback(settings.IDs)
	if err != nil {
		return nil, err
	}
	for _, prefix := range settings.Local { // on this device, an address stands for its whole network
		if err := netlink.AddrAdd(loopback, &netlink.Addr{IPNet: ipNet(prefix)}); err != nil {
			return nil, fmt.Errorf("add the address %s: %w", prefix, err)
		}
	}
	if err := netlink.RouteAdd(&netlink.Route{Dst: ipNet(settings.Sandboxes), Type: unix.RTN_UNREACHABLE}); err != nil {
		return nil, fmt.Errorf("add a route to %s: %w", settings.Sandboxes, err)
	}
	// The second lets a port of the host's loopback lead to a sandbox. Without the third, Linux tells few that they cannot connect.
	err = setSysctls(map[string]string{"net.ipv4.ip_forward": "1", "net.ipv4.conf.all.route_localnet": "1", "net.ipv4.icmp_ratemask": "0"})
	if err != nil {
		return nil, err
	}
	return usernet.Uplink(settings.Address)
}

// setUpLoopback also does as containerd does, so that any user can listen on 443, and ping.
func setUpLoopback(ids int) (netlink.Link, error) {
	loopback, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(loopback)
	}
	if err != nil {
		return nil, err
	}
	const nobody = 65534
	return loopback, setSysctls(map[string]string{
		"net.ipv4.ip_unprivileged_port_start": "0", "net.ipv4.ping_group_range": "0 " + strconv.Itoa(min(ids-1, nobody)),
	})
}

// plugIn joins the host to the network of a sandbox's process, by a pair of virtual devices.
func plugIn(pid int, config Config) error {
	pair := netlink.NewVeth(netlink.NewLinkAttrs())
	pair.Name, pair.PeerName, pair.PeerNamespace = "veth"+strconv.Itoa(pid), sandboxDevice, netlink.NsPid(pid)
	if err := netlink.LinkAdd(pair); err != nil {
		return fmt.Errorf("create a veth pair: %w", err)
	}
	return connect(pair, config.Gateway, config.Address)
}

func setUpNetwork(settings sandboxSettings) error {
	if !settings.Address.IsValid() {
		return nil
	}
	if _, err := setUpLoopback(settings.IDs); err != nil {
		return err
	}
	device, err := netlink.LinkByName(sandboxDevice)
	if err == nil {
		err = connect(device, settings.Address, settings.Gateway)
	}
	if err != nil {
		return err
	}
	return os.NewSyscallError("add a route", netlink.RouteAdd(&netlink.Route{Gw: settings.Gateway.AsSlice()}))
}

// connect gives a device an address, and a route to its peer alone.
func connect(device netlink.Link, own, peer netip.Addr) error {
	address := &netlink.Addr{IPNet: netlink.NewIPNet(own.AsSlice()), Peer: netlink.NewIPNet(peer.AsSlice())}
	if err := netlink.AddrAdd(device, address); err != nil {
		return fmt.Errorf("add the address %s: %w", own, err)
	}
	return netlink.LinkSetUp(device)
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func setSysctls(values map[string]string) error {
	for name, value := range values {
		if !strings.Contains(name, "/") {
			name = strings.ReplaceAll(name, ".", "/")
		}
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil {
			return fmt.Errorf("set a sysctl: %w", err)
		}
	}
	return nil
}

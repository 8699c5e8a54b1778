package sandbox

import (
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// setUpNetwork joins the sandbox by a pair of virtual devices to a second namespace, where nothing
// is but the gateway's listener. Inside, that listener would take its port from the containers.
func setUpNetwork(config Config) (gateway *os.File, err error) {
	const inner, outer = "eth0", "gateway"
	// Linux takes up to a second to bring up a pair whose ends have the same index.
	const outerIndex = 100
	err = onOwnThread(func() error {
		return inOrder(
			func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) },
			func() error {
				pair := netlink.NewVeth(netlink.NewLinkAttrs())
				pair.Name, pair.Index = outer, outerIndex
				pair.PeerName, pair.PeerNamespace = inner, netlink.NsPid(os.Getpid())
				return os.NewSyscallError("create a veth pair", netlink.LinkAdd(pair))
			},
			func() error { return connect(outer, config.Gateway.Addr(), config.Address) },
			func() error {
				listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(config.Gateway))
				if err != nil {
					return err
				}
				defer listener.Close()
				gateway, err = listener.File()
				return err
			},
		)
	})
	if err != nil {
		return nil, err
	}
	return gateway, inOrder(
		func() error { return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}) },
		func() error { return connect(inner, config.Address, config.Gateway.Addr()) },
		// As containerd does, so that any user can listen on 443.
		func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0) },
	)
}

// connect gives a device an address, and a route to its peer alone.
func connect(device string, own, peer netip.Addr) error {
	link, err := netlink.LinkByName(device)
	if err != nil {
		return err
	}
	if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(own.AsSlice()), Peer: netlink.NewIPNet(peer.AsSlice())}); err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

package usernet

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Device is what Uplink names the namespace's way out.
const Device = "uplink"

// Uplink gives this process's network namespace an address and a default route, and returns the socket at which
// that route ends. It uses a pair of virtual devices, since many machines let no ordinary user open /dev/net/tun.
func Uplink(address netip.Addr) (*os.File, error) {
	const peerName = "user-space"
	pair := netlink.NewVeth(netlink.NewLinkAttrs())
	pair.Name, pair.PeerName, pair.MTU, pair.HardwareAddr = Device, peerName, mtu, net.HardwareAddr(hardwareAddress)
	if err := netlink.LinkAdd(pair); err != nil {
		return nil, fmt.Errorf("create a veth pair: %w", err)
	}
	peer, err := netlink.LinkByName(peerName)
	if err != nil {
		return nil, err
	}
	for _, err := range []error{
		netlink.LinkSetARPOff(pair), netlink.AddrAdd(pair, &netlink.Addr{IPNet: netlink.NewIPNet(address.AsSlice())}),
		netlink.LinkSetUp(peer), netlink.LinkSetUp(pair),
		netlink.RouteAdd(&netlink.Route{
			LinkIndex: pair.Index, Scope: netlink.SCOPE_LINK, Dst: &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)},
		}),
	} {
		if err != nil {
			return nil, fmt.Errorf("set up the way out: %w", err)
		}
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("open a packet socket", err)
	}
	socket := os.NewFile(uintptr(fd), Device)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 64*largestPacket) // Linux grants what it may
	ip := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	if err := unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: ip, Ifindex: peer.Attrs().Index}); err != nil {
		_ = socket.Close()
		return nil, os.NewSyscallError("bind a packet socket", err)
	}
	return socket, nil
}

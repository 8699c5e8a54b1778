// Package usernet gives a network namespace a way out that needs no privileges. A TCP/IP stack
// in user space, gVisor's, takes the namespace's connections, and a function makes each anew.
package usernet

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"syscall"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"github.com/kubetest/kubetest/deployers/internal/relay"
)

const (
	mtu = 65000
	// hardwareAddress is that of the namespace's device. The other end takes any frame.
	hardwareAddress = "\x02\x00\x00\x00\x00\x01"
	// frameHeader begins each frame to the namespace: to whom, from whom, and that it is IPv4.
	frameHeader = hardwareAddress + "\x02\x00\x00\x00\x00\x02" + "\x08\x00"

	largestPacket = 1 << 16
	queuedPackets = 1024
	pendingDials  = 1024
	// udpIdle is how long Linux remembers an exchange of datagrams.
	udpIdle = 2 * time.Minute
)

// Dial makes a connection in the namespace's place. The network is "tcp" or "udp". An error refuses the connection.
type Dial func(ctx context.Context, network string, address netip.AddrPort) (io.ReadWriteCloser, error)

// Serve answers on a socket of Uplink until ctx ends, and closes it.
func Serve(ctx context.Context, uplink io.ReadWriteCloser, dial Dial) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = uplink.Close() })
	link := channel.New(queuedPackets, mtu, "")
	link.LinkEPCapabilities = stack.CapabilityRXChecksumOffload // Linux leaves them to a device that is not there
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocolWithOptions(ipv4.Options{AllowExternalLoopbackTraffic: true})},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	defer s.Close()
	s.SetTransportProtocolHandler(tcp.ProtocolNumber,
		tcp.NewForwarder(s, 0, pendingDials, func(r *tcp.ForwarderRequest) { forwardTCP(ctx, r, dial) }).HandlePacket)
	s.SetTransportProtocolHandler(udp.ProtocolNumber,
		udp.NewForwarder(s, func(r *udp.ForwarderRequest) { forwardUDP(ctx, r, dial) }).HandlePacket)
	const nic = 1
	for _, err := range []tcpip.Error{s.CreateNIC(nic, link), s.SetPromiscuousMode(nic, true), s.SetSpoofing(nic, true)} {
		if err != nil {
			return errors.New(err.String())
		}
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	go send(ctx, link, uplink)
	if err := receive(uplink, link); ctx.Err() == nil {
		return err
	}
	return nil
}

func send(ctx context.Context, link *channel.Endpoint, uplink io.Writer) {
	frame := []byte(frameHeader)
	for packet := link.ReadContext(ctx); packet != nil; packet = link.ReadContext(ctx) {
		frame = frame[:len(frameHeader)]
		for _, part := range packet.AsSlices() {
			frame = append(frame, part...)
		}
		packet.DecRef()
		_, _ = uplink.Write(frame) // any network may lose a packet
	}
}

// receive drops ICMP, since the stack would answer a ping to any address.
func receive(uplink io.Reader, link *channel.Endpoint) error {
	frame := make([]byte, len(frameHeader)+largestPacket)
	for {
		n, err := uplink.Read(frame)
		if errors.Is(err, syscall.ENETDOWN) { // Linux tells this once of a device that was down
			continue
		}
		if err != nil {
			return err
		}
		data := header.IPv4(frame[min(len(frameHeader), n):n])
		if len(data) < header.IPv4MinimumSize || data.TransportProtocol() == header.ICMPv4ProtocolNumber {
			continue
		}
		packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(data)})
		link.InjectInbound(ipv4.ProtocolNumber, packet)
		packet.DecRef()
	}
}

func destination(id stack.TransportEndpointID) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4(id.LocalAddress.As4()), id.LocalPort)
}

// forwardTCP accepts a connection only once it has been made outside.
func forwardTCP(ctx context.Context, r *tcp.ForwarderRequest, dial Dial) {
	server, err := dial(ctx, "tcp", destination(r.ID()))
	if err != nil {
		r.Complete(true)
		return
	}
	defer server.Close()
	var queue waiter.Queue
	endpoint, failure := r.CreateEndpoint(&queue)
	if r.Complete(failure != nil); failure == nil {
		endpoint.SocketOptions().SetKeepAlive(true) // a pod may vanish without a word
		relay.Join(gonet.NewTCPConn(&queue, endpoint), server)
	}
}

func forwardUDP(ctx context.Context, r *udp.ForwarderRequest, dial Dial) {
	var queue waiter.Queue
	endpoint, failure := r.CreateEndpoint(&queue)
	if failure != nil {
		return
	}
	client, address := gonet.NewUDPConn(&queue, endpoint), destination(r.ID())
	go func() {
		defer client.Close()
		server, err := dial(ctx, "udp", address)
		if err != nil {
			return
		}
		end := func() { _, _ = client.Close(), server.Close() }
		idle := time.AfterFunc(udpIdle, end)
		pass := func(from io.Reader, to io.Writer) {
			defer end()
			for data := make([]byte, largestPacket); ; idle.Reset(udpIdle) {
				n, err := from.Read(data)
				if err != nil {
					return
				}
				_, _ = to.Write(data[:n])
			}
		}
		go pass(client, server)
		pass(server, client)
	}()
}

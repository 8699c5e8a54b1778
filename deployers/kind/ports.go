package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
)

// checkPorts finds the fixed host ports of config that something on this machine holds.
func checkPorts(ctx context.Context, config *v1alpha4.Cluster) (checks []deployers.Check) {
	anyAddress, loopback := "0.0.0.0", "127.0.0.1"
	if config.Networking.IPFamily == v1alpha4.IPv6Family {
		anyAddress, loopback = "::", "::1"
	}
	ports := []v1alpha4.PortMapping{{
		ListenAddress: cmp.Or(config.Networking.APIServerAddress, loopback), HostPort: config.Networking.APIServerPort,
	}}
	for _, node := range config.Nodes {
		ports = append(ports, node.ExtraPortMappings...)
	}
	for _, port := range ports {
		network := strings.ToLower(string(cmp.Or(port.Protocol, v1alpha4.PortMappingProtocolTCP)))
		address := net.JoinHostPort(cmp.Or(port.ListenAddress, anyAddress), strconv.Itoa(int(port.HostPort)))
		if port.HostPort > 0 && portTaken(ctx, network, address) {
			checks = append(checks, failed("host port",
				fmt.Sprintf("%s/%s is taken, perhaps by another cluster of this configuration", address, network),
				"stop what holds it, or give the kind configuration another port; with 0, kind picks a free one"))
		}
	}
	return checks
}

func portTaken(ctx context.Context, network, address string) bool {
	var socket io.Closer
	var err error
	if network == "udp" {
		socket, err = new(net.ListenConfig).ListenPacket(ctx, network, address)
	} else {
		socket, err = new(net.ListenConfig).Listen(ctx, network, address)
	}
	if err == nil {
		_ = socket.Close()
		return false
	}
	// The engine may open a port such as 80 where we may not, so all we can ask is whether something answers.
	if errors.Is(err, syscall.EACCES) && network == "tcp" {
		if conn, err := new(net.Dialer).DialContext(ctx, network, address); err == nil {
			_ = conn.Close()
			return true
		}
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

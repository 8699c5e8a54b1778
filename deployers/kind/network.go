package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/enter"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/internal/kube"
)

func wayIn() enter.Way { return enter.Way{Deployment: deployment, Open: openNetwork} }

// EnterNetwork implements deployers.NetworkEnterer.
func (deployer) EnterNetwork(ctx context.Context, ref deployers.Ref, lasting bool) ([]string, error) {
	return wayIn().Prefix(ctx, ref, lasting)
}

// openNetwork makes each connection from inside a node, since a route from this machine would need root.
func openNetwork(ctx context.Context, ref deployers.Ref) (enter.Network, error) {
	network, err := readNetwork(ctx, ref)
	if err != nil {
		return network, err
	}
	tunnel, err := kindnode.OpenTunnel(ctx, ref, os.Environ())
	network.TCPOnly = true
	network.Dial = func(ctx context.Context, protocol string, address netip.AddrPort) (io.ReadWriteCloser, error) {
		if protocol != "tcp" {
			return nil, errors.ErrUnsupported
		}
		return tunnel.Dial(ctx, address.String())
	}
	return network, err
}

// readNetwork asks the cluster, whose ranges the user's configuration may have chosen.
func readNetwork(ctx context.Context, ref deployers.Ref) (network enter.Network, err error) {
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return network, err
	}
	kubeadm, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err != nil {
		return network, err
	}
	var config struct {
		Networking struct{ DNSDomain, PodSubnet, ServiceSubnet string }
	}
	if err := yaml.Unmarshal([]byte(kubeadm.Data["ClusterConfiguration"]), &config); err != nil {
		return network, fmt.Errorf("read kubeadm's configuration: %w", err)
	}
	network.Domain = config.Networking.DNSDomain
	for text := range strings.SplitSeq(config.Networking.PodSubnet+","+config.Networking.ServiceSubnet, ",") {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			network.Ranges = append(network.Ranges, prefix)
		}
	}
	dns, err := client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if err != nil {
		return network, err
	}
	if network.DNS, _ = netip.ParseAddr(dns.Spec.ClusterIP); !network.DNS.Is4() {
		return network, errors.New("a step can enter only a network of IPv4")
	}
	return network, nil
}

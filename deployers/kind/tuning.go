package kind

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// The patches to kubeadm's configuration that shorten Up.
const (
	// quickControllers lifts the rate limit under which the controllers take five seconds to
	// start. Until they run no pod starts, and a joining node sleeps five seconds between tries.
	quickControllers = `kind: ClusterConfiguration
controllerManager: {extraArgs: {kube-api-qps: "200", kube-api-burst: "400"}}
`
	// sharedPatches makes kubeadm read quickDNSProbe. It names the mount itself, which
	// exists even where the engine cannot see this machine's files.
	sharedPatches = `kind: InitConfiguration
patches: {directory: ` + kindnode.SharedMount + `}
`
	// patientElections suits a single control plane, where a lease decides nothing, and a component that
	// renews it late on a busy machine would exit. The controller manager must still exit in a long outage
	// of the API: one that lives through it takes every node for dead, since none could send a heartbeat.
	patientElections = `kind: ClusterConfiguration
controllerManager: {extraArgs: {leader-elect-lease-duration: 25s, leader-elect-renew-deadline: 20s}}
scheduler: {extraArgs: {leader-elect: "false"}}
`
)

// quickDNSProbe asks CoreDNS every second, not every ten, and still allows it 30 s of failures.
const quickDNSProbe = `spec: {template: {spec: {containers: [{name: coredns, readinessProbe: {periodSeconds: 1, failureThreshold: 30}}]}}}
`

func makeSharedDir(ref deployers.Ref) error {
	if err := os.MkdirAll(kindnode.SharedDir(ref), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(kindnode.SharedDir(ref), "corednsdeployment.yaml"), []byte(quickDNSProbe), 0o644)
}

// dropEarlyConnections keeps the first pods of a node from hanging for 30 s. They start together
// with kube-proxy, and the kernel decides only on a connection's first packet whether to translate
// the API server's Service address. If that packet is forwarded untranslated, so is every repeat
// of it. If it is dropped, the repeat counts as the first. Once kube-proxy works, no packet matches.
func (d deployer) dropEarlyConnections(ctx context.Context, engine kindnode.Engine, node string, config *v1alpha4.Cluster) {
	address, err := apiServiceAddress(config)
	if err == nil {
		iptables := "iptables"
		if address.Is6() {
			iptables = "ip6tables"
		}
		drop := engine.Exec(node, iptables, "--wait", "--append", "FORWARD", "--destination", address.String(), "--jump", "DROP")
		err = proc.Run(ctx, drop)
	}
	if err != nil {
		d.host.Log.Debug("the first pods may be slow to reach the API server", "error", err)
	}
}

// apiServiceAddress is that of the Service "kubernetes": the first of the first range.
func apiServiceAddress(config *v1alpha4.Cluster) (netip.Addr, error) {
	config = config.DeepCopy()
	v1alpha4.SetDefaultsCluster(config)
	first, _, _ := strings.Cut(config.Networking.ServiceSubnet, ",")
	subnet, err := netip.ParsePrefix(strings.TrimSpace(first))
	return subnet.Masked().Addr().Next(), err
}

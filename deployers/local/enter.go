package local

import (
	"context"
	"io"
	"net/netip"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/enter"
	"github.com/kubetest/kubetest/deployers/internal/localnet"
	"github.com/kubetest/kubetest/deployers/local/network"
)

func wayIn() enter.Way { return enter.Way{Deployment: role, Open: openNetwork} }

// EnterNetwork implements deployers.NetworkEnterer.
func (deployer) EnterNetwork(ctx context.Context, ref deployers.Ref, lasting bool) ([]string, error) {
	return wayIn().Prefix(ctx, ref, lasting)
}

func openNetwork(_ context.Context, ref deployers.Ref) (enter.Network, error) {
	plane, err := planeConfig(ref, deployers.Spec{})
	plan := networkPlan(plane)
	return enter.Network{
		Ranges: plan.Ranges(), DNS: plan.DNS(), Domain: network.Domain,
		Dial: func(ctx context.Context, protocol string, address netip.AddrPort) (io.ReadWriteCloser, error) {
			return localnet.Dial(ctx, ref, protocol, address)
		},
	}, err
}

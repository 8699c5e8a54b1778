// Package enter runs a command of the user's so that it reaches a cluster's pods, Services and names, without privileges.
//
// The command gets user, mount and network namespaces of its own, in which it has the user's identity and files. Another
// process makes each of its connections anew: in the cluster if the address is the cluster's, and else from this machine.
package enter

import (
	"context"
	"io"
	"net/netip"

	"github.com/kubetest/kubetest/deployers"
)

// Network is a cluster's, as seen from this machine.
type Network struct {
	// Ranges hold the addresses that Dial is for.
	Ranges []netip.Prefix
	Dial   func(ctx context.Context, protocol string, address netip.AddrPort) (io.ReadWriteCloser, error)
	// DNS is the cluster's name server, which has its names under Domain.
	DNS    netip.Addr
	Domain string
	// TCPOnly says that Dial carries no UDP.
	TCPOnly bool
}

// Way leads into the networks of one deployer's clusters.
type Way struct {
	Deployment string
	// Open is called in a process of its own, for each command.
	Open func(context.Context, deployers.Ref) (Network, error)
}

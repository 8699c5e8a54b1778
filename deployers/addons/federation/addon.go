// Package federation is the add-on that runs a small federation beside a
// cluster: a hub and its members, each a real API server, and a reference
// controller that spreads objects and cascades their deletion.
package federation

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/federation/internal/controller"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/controlplane"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	name          = "federation"
	membersOption = name + ".members"
	faultOption   = name + ".fault"

	// mostMembers keeps a slip of the finger from exhausting memory: each is an API server.
	mostMembers = 10
)

// Addon returns the add-on "federation".
func Addon() deployers.Addon {
	orphans, cascades := string(controller.AlwaysOrphans), string(controller.AlwaysCascades)
	return deployers.Addon{
		Name:        name,
		Summary:     "a hub and member API servers beside the cluster, under a reference federation controller",
		Feature:     control.Federated,
		Deployments: []string{"local", "kubemark", "kind"},
		Standalone:  true,
		Options: []deployers.Option{
			{Key: membersOption, Default: "2", Help: "the number of member API servers", Check: checkMembers},
			{
				Key: faultOption, Check: deployers.OneOf(orphans, cascades),
				Help: "break the add-on, to prove that a suite can fail: " + orphans + " or " + cascades,
			},
		},
		Roles: []proc.Role{daemon.Role(name, serve)},
		New:   func(host deployers.Host) deployers.Installer { return installer{host} },
	}
}

func checkMembers(value string) error {
	if n, err := strconv.Atoi(value); err != nil || n < 2 || n > mostMembers {
		return fmt.Errorf("want a whole number from 2 to %d", mostMembers)
	}
	return nil
}

type installer struct{ host deployers.Host }

var (
	_ deployers.BinaryUser    = installer{}
	_ deployers.LogCollector  = installer{}
	_ deployers.MemberStopper = installer{}
	_ deployers.Watcher       = installer{}
)

func (installer) Binaries(deployers.Ref) []string { return []string{controlplane.APIServer} }

func (i installer) Install(ctx context.Context, ref deployers.Ref, want deployers.Spec, _ deployers.Cluster) (deployers.Cluster, error) {
	config := settings{
		Dir: daemonOf(ref).Dir(), APIServer: want.Binaries[controlplane.APIServer],
		Fault: controller.Fault(ref.Options[faultOption]),
	}
	federation := &control.Federation{Driver: "reference", Hub: config.describe(hub)}
	for n := range ref.Options.Int(membersOption) {
		member := fmt.Sprintf("member-%d", n+1)
		config.Members = append(config.Members, member)
		federation.Members = append(federation.Members, config.describe(member))
	}
	if err := daemon.Start(ctx, i.host, daemonOf(ref), config); err != nil {
		return deployers.Cluster{}, err
	}
	i.host.Log.Info("the hub's kubeconfig is " + federation.Hub.Kubeconfig)
	return deployers.Cluster{
		Features: []control.Feature{
			{
				Name:      control.Federated,
				Simulated: "kubetest's reference controller spreads objects to bare API servers, which run no workloads",
			},
			{Name: control.StopMember},
		},
		Timeouts:   control.Timeouts{control.FederationSync: 30 * time.Second},
		Federation: federation,
	}, nil
}

// Remove has nothing to do: the processes belong to the cluster, and the data is in its state.
func (installer) Remove(context.Context, deployers.Ref) error { return nil }

func (installer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	return daemonOf(ref).CollectLogs(ctx, filepath.Join(dir, name))
}

func (installer) Watch(ctx context.Context, ref deployers.Ref) error { return daemonOf(ref).Watch(ctx) }

func (installer) StopMember(ctx context.Context, ref deployers.Ref, member string) error {
	return daemonOf(ref).Tell(ctx, wire.Request{Verb: wire.VerbStopMember, Name: member})
}

func (installer) StartMember(ctx context.Context, ref deployers.Ref, member string) error {
	return daemonOf(ref).Tell(ctx, wire.Request{Verb: wire.VerbStartMember, Name: member})
}

func daemonOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: name} }

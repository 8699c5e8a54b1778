// Package local is the default deployer: a real control plane on loopback with
// hollow nodes. It needs no container engine and no privileges.
package local

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/pods"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	role         = "local"
	defaultNodes = 3
)

// Definition returns the deployer of --deployment=local.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name:      "local",
		Summary:   "a real control plane with hollow nodes, in seconds, without containers",
		Options:   options(),
		ReadyTime: 2 * time.Minute,
		Roles:     slices.Concat(pods.Roles(), wayIn().Roles(), []proc.Role{daemon.Role(role, serve)}),
		New:       func(host deployers.Host) deployers.Deployer { return deployer{host} },
	}
}

type deployer struct {
	host deployers.Host
}

func daemonOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: role} }

func (deployer) Binaries(ref deployers.Ref) []string {
	if ref.Options.Bool(optionPull) && runtime.GOOS == "linux" {
		return append(components(ref.Options), kubeProxy)
	}
	return components(ref.Options)
}

func (deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	if want.Nodes <= hollow.MaxNodes {
		return checkPods(ctx, ref, want)
	}
	return []deployers.Check{{
		Name: "nodes", Failed: true, Detail: fmt.Sprintf("%d nodes were asked for", want.Nodes),
		Remedy: fmt.Sprintf("ask for at most %d", hollow.MaxNodes),
	}}
}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	nodes, err := hollow.FromOptions("node", ref.Options)
	if err != nil {
		return deployers.Cluster{}, err
	}
	nodes.Simulate = want.Simulate
	s := settings{Nodes: nodes, Count: cmp.Or(want.Nodes, defaultNodes), PodsChecked: hasRealPods(ref, want)}
	foreign := ref.Options.Int("foreign-nodes")
	if foreign > 0 || want.NoNodes {
		s.Count = want.Nodes
	}
	if s.Plane, err = planeConfig(ref, want); err != nil {
		return deployers.Cluster{}, err
	}
	s.Nodes.LeaseInterval = cmp.Or(nodes.LeaseInterval, hollow.LeaseIntervalFor(s.Count))
	s.Plane.Nodes, s.Plane.Zone = s.Count+foreign, nodes.Zones[0]
	if s.Nodes.LeaseInterval > hollow.KubeletLeaseInterval {
		s.Plane.NodeGrace = s.Nodes.LeaseDuration()
	}
	if err := daemon.SetExpiry(ref); err != nil {
		return deployers.Cluster{}, err
	}
	if err := daemon.Start(ctx, d.host, daemonOf(ref), s); err != nil {
		return deployers.Cluster{}, err
	}
	return describe(ref, nodes, want), nil
}

// containerFeatures counts containers as real where any image runs that a test may name.
func containerFeatures(ref deployers.Ref, want deployers.Spec) []control.Feature {
	containers := control.Feature{Name: control.Containers}
	switch {
	case ref.Options.Bool(optionPull) && !want.Simulate.All:
	case len(want.Images) > 0:
		containers.Simulated = "only the containers of --image run"
	default:
		containers.Simulated = "hollow nodes run no containers, and act out those that are declared or well known"
		return []control.Feature{containers}
	}
	return []control.Feature{containers, {
		Name: "Isolation", Simulated: "the nodes are hollow, and enforce no resource limits, NetworkPolicy or security profiles",
	}}
}

func describe(ref deployers.Ref, nodes hollow.Config, want deployers.Spec) deployers.Cluster {
	podStart := time.Minute
	if ref.Options.Bool(optionPull) {
		podStart = 5 * time.Minute
	}
	zones := slices.Clone(nodes.Zones)
	for _, spare := range []string{"local-a", "local-b", "local-c"} {
		if len(zones) < 3 && !slices.Contains(zones, spare) {
			zones = append(zones, spare)
		}
	}
	return deployers.Cluster{
		Zones: zones,
		Features: append(containerFeatures(ref, want), []control.Feature{
			{Name: control.Resize}, {Name: control.StopNode}, {Name: control.StopComponent}, {Name: control.HAMaster},
		}...),
		// Each of these takes a second or two on an idle machine.
		Timeouts: control.Timeouts{
			control.Controller:     time.Minute,
			control.PodStart:       podStart + nodes.StartLatency,
			control.PodDelete:      time.Minute,
			control.NodeReady:      time.Minute,
			control.ReplicaChange:  3 * time.Minute,
			control.ClusterUpgrade: 15 * time.Minute,
		},
	}
}

// Down kills: nothing in the cluster is worth saving, and all its files are in the state directory.
// It removes those of the pods, which may belong to other users.
func (deployer) Down(ctx context.Context, ref deployers.Ref) error {
	if err := proc.Reap(ctx, ref.ID); err != nil || ref.StateDir == "" {
		return err
	}
	return sandbox.RemoveAll(ctx, podsDir(ref))
}

func (deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	return daemonOf(ref).CollectLogs(ctx, dir)
}

func (d deployer) Watch(ctx context.Context, ref deployers.Ref) error {
	return daemonOf(ref).WatchAloud(ctx, d.host.Log)
}

func (deployer) SetExpiry(_ context.Context, ref deployers.Ref) error { return daemon.SetExpiry(ref) }

func (deployer) Forwards(ref deployers.Ref, verb wire.Verb) bool {
	return deployers.Serves(ref, verb, new(cluster).providers()...)
}

// Forward passes a request on to the daemon, which holds the cluster.
func (deployer) Forward(ctx context.Context, ref deployers.Ref, request wire.Request) (wire.Reply, error) {
	return daemonOf(ref).Ask(ctx, request)
}

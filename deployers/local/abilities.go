package local

import (
	"context"
	"fmt"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
)

// Each ability is passed on to the daemon, which holds the cluster.

func (deployer) Resize(ctx context.Context, ref deployers.Ref, nodes int) error {
	return daemonOf(ref).Tell(ctx, control.Request{Verb: control.VerbResize, Nodes: nodes})
}

func (deployer) StopNode(ctx context.Context, ref deployers.Ref, node string) error {
	return daemonOf(ref).Tell(ctx, control.Request{Verb: control.VerbStopNode, Node: node})
}

func (deployer) StartNode(ctx context.Context, ref deployers.Ref, node string) error {
	return daemonOf(ref).Tell(ctx, control.Request{Verb: control.VerbStartNode, Node: node})
}

func (deployer) StopComponent(ctx context.Context, ref deployers.Ref, component string) error {
	return daemonOf(ref).Tell(ctx, control.Request{Verb: control.VerbStopComponent, Name: component})
}

func (deployer) StartComponent(ctx context.Context, ref deployers.Ref, component string) error {
	return daemonOf(ref).Tell(ctx, control.Request{Verb: control.VerbStartComponent, Name: component})
}

func (deployer) Replicas(ctx context.Context, ref deployers.Ref) ([]control.Replica, error) {
	reply, err := daemonOf(ref).Ask(ctx, control.Request{Verb: control.VerbReplicas})
	return reply.Replicas, err
}

func (deployer) AddReplica(ctx context.Context, ref deployers.Ref, zone string) (control.Replica, error) {
	reply, err := daemonOf(ref).Ask(ctx, control.Request{Verb: control.VerbAddReplica, Zone: zone})
	if err != nil {
		return control.Replica{}, err
	}
	if len(reply.Replicas) != 1 {
		return control.Replica{}, fmt.Errorf("the daemon says that it added %d replicas", len(reply.Replicas))
	}
	return reply.Replicas[0], nil
}

func (deployer) RemoveReplica(ctx context.Context, ref deployers.Ref, name string) error {
	return daemonOf(ref).Tell(ctx, control.Request{Verb: control.VerbRemoveReplica, Name: name})
}

package kubemark

import (
	"context"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
)

// Resize sets the number of hollow nodes.
func (d deployer) Resize(ctx context.Context, ref deployers.Ref, nodes int) error {
	return d.tellNodes(ctx, ref, control.Request{Verb: control.VerbResize, Nodes: nodes})
}

func (d deployer) StopNode(ctx context.Context, ref deployers.Ref, node string) error {
	return d.tellNodes(ctx, ref, control.Request{Verb: control.VerbStopNode, Node: node})
}

func (d deployer) StartNode(ctx context.Context, ref deployers.Ref, node string) error {
	return d.tellNodes(ctx, ref, control.Request{Verb: control.VerbStartNode, Node: node})
}

// tellNodes hands a request to whatever holds the hollow nodes.
func (d deployer) tellNodes(ctx context.Context, ref deployers.Ref, request control.Request) error {
	l, err := d.layout(ref)
	switch {
	case err != nil:
	case l.inBase():
		_, err = deployers.Handler(l.baseRef, deployers.Cluster{}, l.base)(ctx, request)
	case l.inPods:
		_, err = deployers.Handler(ref, deployers.Cluster{}, carriers{l})(ctx, request)
	default:
		err = l.daemon().Tell(ctx, request)
	}
	return err
}

func (d deployer) StopComponent(ctx context.Context, ref deployers.Ref, component string) error {
	return withBase(d, ref, func(base deployers.ComponentStopper, ref deployers.Ref) error {
		return base.StopComponent(ctx, ref, component)
	})
}

func (d deployer) StartComponent(ctx context.Context, ref deployers.Ref, component string) error {
	return withBase(d, ref, func(base deployers.ComponentStopper, ref deployers.Ref) error {
		return base.StartComponent(ctx, ref, component)
	})
}

func (d deployer) Replicas(ctx context.Context, ref deployers.Ref) (replicas []control.Replica, err error) {
	err = withBase(d, ref, func(base deployers.Replicator, ref deployers.Ref) (err error) {
		replicas, err = base.Replicas(ctx, ref)
		return err
	})
	return replicas, err
}

func (d deployer) AddReplica(ctx context.Context, ref deployers.Ref, zone string) (added control.Replica, err error) {
	err = withBase(d, ref, func(base deployers.Replicator, ref deployers.Ref) (err error) {
		added, err = base.AddReplica(ctx, ref, zone)
		return err
	})
	return added, err
}

func (d deployer) RemoveReplica(ctx context.Context, ref deployers.Ref, name string) error {
	return withBase(d, ref, func(base deployers.Replicator, ref deployers.Ref) error {
		return base.RemoveReplica(ctx, ref, name)
	})
}

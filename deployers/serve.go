package deployers

import (
	"context"
	"errors"

	"github.com/kubetest/kubetest/deployers/control"
)

// Handler answers a suite's requests about ref's cluster. Each ability goes to
// the first of providers (installers and deployers) that implements it.
func Handler(ref Ref, cluster Cluster, providers ...any) control.Handler {
	info := control.Info{
		Deployment: ref.Deployment, Cluster: ref.Name,
		Features: cluster.Features, Zones: cluster.Zones, Federation: cluster.Federation,
		Timeouts: control.DefaultTimeouts().With(cluster.Timeouts),
	}
	return func(ctx context.Context, req control.Request) (control.Reply, error) {
		var reply control.Reply
		err := errors.ErrUnsupported
		switch req.Verb {
		case control.VerbInfo:
			reply.Info, err = info, nil
		case control.VerbResize:
			err = ask(providers, func(p Resizer) error { return p.Resize(ctx, ref, req.Nodes) })
		case control.VerbReplicas:
			err = ask(providers, func(p Replicator) (err error) {
				reply.Replicas, err = p.Replicas(ctx, ref)
				return err
			})
		case control.VerbAddReplica:
			err = ask(providers, func(p Replicator) error {
				added, err := p.AddReplica(ctx, ref, req.Zone)
				reply.Replicas = []control.Replica{added}
				return err
			})
		case control.VerbRemoveReplica:
			err = ask(providers, func(p Replicator) error { return p.RemoveReplica(ctx, ref, req.Name) })
		case control.VerbStopNode:
			err = ask(providers, func(p NodeStopper) error { return p.StopNode(ctx, ref, req.Node) })
		case control.VerbStartNode:
			err = ask(providers, func(p NodeStopper) error { return p.StartNode(ctx, ref, req.Node) })
		case control.VerbStopComponent:
			err = ask(providers, func(p ComponentStopper) error { return p.StopComponent(ctx, ref, req.Name) })
		case control.VerbStartComponent:
			err = ask(providers, func(p ComponentStopper) error { return p.StartComponent(ctx, ref, req.Name) })
		case control.VerbStopMember:
			err = ask(providers, func(p MemberStopper) error { return p.StopMember(ctx, ref, req.Name) })
		case control.VerbStartMember:
			err = ask(providers, func(p MemberStopper) error { return p.StartMember(ctx, ref, req.Name) })
		case control.VerbDisk:
			err = ask(providers, func(p DiskManager) (err error) {
				reply.Disk, err = p.Disk(ctx, ref, req.Name)
				return err
			})
		case control.VerbDetachDisk:
			err = ask(providers, func(p DiskManager) error { return p.DetachDisk(ctx, ref, req.Name, req.Node) })
		}
		return reply, err
	}
}

func ask[Ability any](providers []any, call func(Ability) error) error {
	for _, provider := range providers {
		if able, ok := provider.(Ability); ok {
			return call(able)
		}
	}
	return errors.ErrUnsupported
}

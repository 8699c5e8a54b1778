package deployers

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/wire"
)

type (
	request = wire.Request
	reply   = wire.Reply
)

// verb is one method of an ability, as it passes between processes.
type verb struct {
	name    wire.Verb
	ability reflect.Type
	call    func(able any, ctx context.Context, ref Ref, r request) (reply, error)
}

// verbs is the one table of abilities. With its rows here and its methods on forwarded, an
// ability works for suites, through kubemark, in the daemon of local and as a plugin's verb.
func verbs() []verb {
	return []verb{
		tell(wire.VerbResize, Resizer.Resize, func(r request) int { return r.Nodes }),
		tell(wire.VerbStopNode, NodeStopper.StopNode, node),
		tell(wire.VerbStartNode, NodeStopper.StartNode, node),
		tell(wire.VerbStopComponent, ComponentStopper.StopComponent, name),
		tell(wire.VerbStartComponent, ComponentStopper.StartComponent, name),
		tell(wire.VerbStopMember, MemberStopper.StopMember, name),
		tell(wire.VerbStartMember, MemberStopper.StartMember, name),
		tell(wire.VerbRemoveReplica, Replicator.RemoveReplica, name),
		ask(wire.VerbReplicas, func(a Replicator, ctx context.Context, ref Ref, _ request) (reply, error) {
			replicas, err := a.Replicas(ctx, ref)
			return reply{Replicas: replicas}, err
		}),
		ask(wire.VerbAddReplica, func(a Replicator, ctx context.Context, ref Ref, r request) (reply, error) {
			added, err := a.AddReplica(ctx, ref, r.Zone)
			return reply{Replicas: []control.Replica{added}}, err
		}),
		ask(wire.VerbDisk, func(a DiskManager, ctx context.Context, ref Ref, r request) (reply, error) {
			disk, err := a.Disk(ctx, ref, r.Name)
			return reply{Disk: disk}, err
		}),
		ask(wire.VerbDetachDisk, func(a DiskManager, ctx context.Context, ref Ref, r request) (reply, error) {
			return reply{}, a.DetachDisk(ctx, ref, r.Name, r.Node)
		}),
		ask(wire.VerbSetExpiry, func(a Expirer, ctx context.Context, ref Ref, r request) (reply, error) {
			if err := json.Unmarshal(r.Body, &ref.Expires); err != nil {
				return reply{}, err
			}
			return reply{}, a.SetExpiry(ctx, ref)
		}),
		withBody(wire.VerbUpgrade, Upgrader.Upgrade),
		withBody(wire.VerbLoadImages, ImageLoader.LoadImages),
		withBody(wire.VerbSimulate, Simulator.Simulate),
		tell(wire.VerbUseKubeProxy, KubeProxyUser.UseKubeProxy, name),
	}
}

func name(r request) string { return r.Name }
func node(r request) string { return r.Node }

// ask is the row of any method.
func ask[Ability any](name wire.Verb, call func(Ability, context.Context, Ref, request) (reply, error)) verb {
	return verb{name, reflect.TypeFor[Ability](), func(able any, ctx context.Context, ref Ref, r request) (reply, error) {
		return call(able.(Ability), ctx, ref, r)
	}}
}

// tell is the row of a method whose argument is a field of the request.
func tell[Ability, Arg any](name wire.Verb, method func(Ability, context.Context, Ref, Arg) error, field func(request) Arg) verb {
	return ask(name, func(a Ability, ctx context.Context, ref Ref, r request) (reply, error) {
		return reply{}, method(a, ctx, ref, field(r))
	})
}

// withBody is the row of a method whose argument is the request's Body.
func withBody[Ability, Arg any](name wire.Verb, method func(Ability, context.Context, Ref, Arg) error) verb {
	return ask(name, func(a Ability, ctx context.Context, ref Ref, r request) (reply, error) {
		var arg Arg
		if err := json.Unmarshal(r.Body, &arg); err != nil {
			return reply{}, fmt.Errorf("read the request %s: %w", name, err)
		}
		return reply{}, method(a, ctx, ref, arg)
	})
}

// forwarded has every ability, and makes a request of each call.
type forwarded func(ctx context.Context, ref Ref, r request) (reply, error)

func (f forwarded) tell(ctx context.Context, ref Ref, r request) error {
	_, err := f(ctx, ref, r)
	return err
}

func (f forwarded) withBody(ctx context.Context, ref Ref, name wire.Verb, arg any) error {
	body, err := json.Marshal(arg)
	if err != nil {
		return err
	}
	return f.tell(ctx, ref, request{Verb: name, Body: body})
}

func (f forwarded) Resize(ctx context.Context, ref Ref, nodes int) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbResize, Nodes: nodes})
}

func (f forwarded) StopNode(ctx context.Context, ref Ref, node string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbStopNode, Node: node})
}

func (f forwarded) StartNode(ctx context.Context, ref Ref, node string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbStartNode, Node: node})
}

func (f forwarded) StopComponent(ctx context.Context, ref Ref, component string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbStopComponent, Name: component})
}

func (f forwarded) StartComponent(ctx context.Context, ref Ref, component string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbStartComponent, Name: component})
}

func (f forwarded) StopMember(ctx context.Context, ref Ref, member string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbStopMember, Name: member})
}

func (f forwarded) StartMember(ctx context.Context, ref Ref, member string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbStartMember, Name: member})
}

func (f forwarded) RemoveReplica(ctx context.Context, ref Ref, name string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbRemoveReplica, Name: name})
}

func (f forwarded) Replicas(ctx context.Context, ref Ref) ([]control.Replica, error) {
	answer, err := f(ctx, ref, request{Verb: wire.VerbReplicas})
	return answer.Replicas, err
}

func (f forwarded) AddReplica(ctx context.Context, ref Ref, zone string) (control.Replica, error) {
	answer, err := f(ctx, ref, request{Verb: wire.VerbAddReplica, Zone: zone})
	if err != nil {
		return control.Replica{}, err
	}
	if len(answer.Replicas) != 1 {
		return control.Replica{}, fmt.Errorf("%s: got %d replicas in reply, want the one that was added",
			wire.VerbAddReplica, len(answer.Replicas))
	}
	return answer.Replicas[0], nil
}

func (f forwarded) Disk(ctx context.Context, ref Ref, handle string) (control.Disk, error) {
	answer, err := f(ctx, ref, request{Verb: wire.VerbDisk, Name: handle})
	return answer.Disk, err
}

func (f forwarded) DetachDisk(ctx context.Context, ref Ref, handle, node string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbDetachDisk, Name: handle, Node: node})
}

func (f forwarded) SetExpiry(ctx context.Context, ref Ref) error {
	return f.withBody(ctx, ref, wire.VerbSetExpiry, ref.Expires)
}

func (f forwarded) Upgrade(ctx context.Context, ref Ref, to Upgrade) error {
	return f.withBody(ctx, ref, wire.VerbUpgrade, to)
}

func (f forwarded) LoadImages(ctx context.Context, ref Ref, images []Image) error {
	return f.withBody(ctx, ref, wire.VerbLoadImages, images)
}

func (f forwarded) Simulate(ctx context.Context, ref Ref, simulation Simulation) error {
	return f.withBody(ctx, ref, wire.VerbSimulate, simulation)
}

func (f forwarded) UseKubeProxy(ctx context.Context, ref Ref, path string) error {
	return f.tell(ctx, ref, request{Verb: wire.VerbUseKubeProxy, Name: path})
}

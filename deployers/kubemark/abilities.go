package kubemark

import (
	"context"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/wire"
)

// Unwrap gives the cluster every ability of its base that the hollow nodes do not take over.
func (d deployer) Unwrap(ref deployers.Ref) (deployers.Deployer, deployers.Ref, error) {
	l, err := d.locate(ref)
	return l.base, l.baseRef, err
}

// Forwards is true of the verbs about nodes, unless the base holds the hollow nodes itself.
func (d deployer) Forwards(ref deployers.Ref, verb wire.Verb) bool {
	l, err := d.locate(ref)
	if err != nil || l.inBase() {
		return false
	}
	if verb == wire.VerbUpgrade {
		return deployers.Serves(l.baseRef, verb, l.base)
	}
	// The base must never be asked to stop a node: it would not know a hollow one.
	return verb == wire.VerbStopNode || verb == wire.VerbStartNode || deployers.Serves(ref, verb, l.holder())
}

// holder is a value of the type that holds the hollow nodes, and so has its abilities.
func (l layout) holder() any {
	switch {
	case l.inPods:
		return carriers{l}
	case l.upstream:
		return new(kubelets)
	default:
		return builtin{}
	}
}

// Forward hands a request to whatever holds the hollow nodes. An upgrade goes to the base first.
func (d deployer) Forward(ctx context.Context, ref deployers.Ref, request wire.Request) (wire.Reply, error) {
	l, err := d.layout(ref)
	if err == nil && request.Verb == wire.VerbUpgrade {
		_, err = deployers.Handler(l.baseRef, deployers.Cluster{}, l.base)(ctx, request)
	}
	switch {
	case err != nil:
		return wire.Reply{}, err
	case l.inPods:
		return deployers.Handler(ref, deployers.Cluster{}, carriers{l})(ctx, request)
	default:
		return l.daemon().Ask(ctx, request)
	}
}

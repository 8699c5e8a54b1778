package kubemark

import (
	"context"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
)

// Unwrap gives the cluster every ability of its base that the hollow nodes do not take over.
func (d deployer) Unwrap(ref deployers.Ref) (deployers.Deployer, deployers.Ref, error) {
	l, err := d.locate(ref)
	return l.base, l.baseRef, err
}

// Forwards is true of the verbs about nodes, unless the base holds the hollow nodes itself.
func (d deployer) Forwards(ref deployers.Ref, verb control.Verb) bool {
	l, err := d.locate(ref)
	if err != nil || l.inBase() {
		return false
	}
	if verb == control.VerbUpgrade {
		return deployers.Serves(l.baseRef, verb, l.base)
	}
	// The base must never be asked to stop a node: it would not know a hollow one.
	return verb == control.VerbStopNode || verb == control.VerbStartNode || deployers.Serves(ref, verb, l.holder())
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
func (d deployer) Forward(ctx context.Context, ref deployers.Ref, request control.Request) (control.Reply, error) {
	l, err := d.layout(ref)
	if err == nil && request.Verb == control.VerbUpgrade {
		_, err = deployers.Handler(l.baseRef, deployers.Cluster{}, l.base)(ctx, request)
	}
	switch {
	case err != nil:
		return control.Reply{}, err
	case l.inPods:
		return deployers.Handler(ref, deployers.Cluster{}, carriers{l})(ctx, request)
	default:
		return l.daemon().Ask(ctx, request)
	}
}

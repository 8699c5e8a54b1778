package deployers

import (
	"context"
	"reflect"

	"github.com/kubetest/kubetest/internal/wire"
)

// As returns the optional interface T of a deployer or an installer, if it has that for ref's
// cluster. Use it in place of a type assertion: it also finds what a Forwarder carries out
// elsewhere, and what a Wrapper takes from its base. Before Up, ref needs only its Options.
func As[T any](d any, ref Ref) (T, bool) {
	found, ok := find(d, ref, reflect.TypeFor[T]()).(T)
	return found, ok
}

// Wrapper is a deployer that builds on another. It has the base's abilities, leases and
// resource lists, unless it has its own. What else it shares with the base, it implements.
type Wrapper interface {
	// Unwrap returns the base, and ref as the base knows it. It must do no I/O.
	Unwrap(ref Ref) (Deployer, Ref, error)
}

// Forwarder has abilities that another process carries out, such as a daemon or a plugin.
// It has an ability if it forwards the verbs of all its methods. Only kubetest's own deployers can be one.
type Forwarder interface {
	Forwards(ref Ref, verb wire.Verb) bool
	Forward(ctx context.Context, ref Ref, request wire.Request) (wire.Reply, error)
}

// find returns a value that implements ability for d, or nil.
func find(d any, ref Ref, ability reflect.Type) any {
	if d == nil || reflect.TypeOf(d).Implements(ability) {
		return d
	}
	if forwarder, ok := d.(Forwarder); ok && forwardsAll(forwarder, ref, ability) {
		return forwarded(forwarder.Forward)
	}
	if wrapper, ok := d.(Wrapper); ok && reflect.TypeFor[wrapped]().Implements(ability) {
		if base, baseRef, err := wrapper.Unwrap(ref); err == nil {
			if able := find(base, baseRef, ability); able != nil {
				return wrap(wrapper, able)
			}
		}
	}
	return nil
}

func forwardsAll(forwarder Forwarder, ref Ref, ability reflect.Type) bool {
	for _, v := range verbs() {
		if v.ability == ability && !forwarder.Forwards(ref, v.name) {
			return false
		}
	}
	return reflect.TypeFor[forwarded]().Implements(ability)
}

// wrapped calls one interface of a Wrapper's base, with the base's Ref.
type wrapped struct {
	forwarded
	wrapper Wrapper
	able    any
}

func wrap(wrapper Wrapper, able any) wrapped {
	return wrapped{wrapper: wrapper, able: able, forwarded: func(ctx context.Context, ref Ref, request wire.Request) (wire.Reply, error) {
		_, ref, err := wrapper.Unwrap(ref)
		if err != nil {
			return wire.Reply{}, err
		}
		return serve(ctx, ref, request, able)
	}}
}

func (w wrapped) ListResources(ctx context.Context, ref Ref) ([]string, error) {
	_, ref, err := w.wrapper.Unwrap(ref)
	if err != nil {
		return nil, err
	}
	return w.able.(ResourceLister).ListResources(ctx, ref)
}

func (w wrapped) Acquire(ctx context.Context, ref Ref) (*Lease, error) {
	_, ref, err := w.wrapper.Unwrap(ref)
	if err != nil {
		return nil, err
	}
	return w.able.(Leaser).Acquire(ctx, ref)
}

func (w wrapped) Renew(ctx context.Context, lease Lease) error {
	return w.able.(Leaser).Renew(ctx, lease)
}

func (w wrapped) Release(ctx context.Context, lease Lease) error {
	return w.able.(Leaser).Release(ctx, lease)
}

package deployers

import (
	"context"
	"errors"
	"slices"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/wire"
)

// PlannedUpgrade, as a provider of Handler, lets a suite choose the moment of the run's upgrade.
type PlannedUpgrade struct {
	Version          string
	ControlPlaneOnly bool
	Run              func(context.Context) error
}

// Handler is for kubetest's own packages. It answers requests about ref's cluster.
// Each ability goes to the first of providers (installers and deployers) that has it.
func Handler(ref Ref, cluster Cluster, providers ...any) wire.Handler {
	info := control.Info{
		Deployment: ref.Deployment, Cluster: ref.Name,
		Features: cluster.Features, Zones: cluster.Zones, Federation: cluster.Federation,
		Timeouts: control.DefaultTimeouts().With(cluster.Timeouts),
	}
	var upgrade func(context.Context) error
	for _, provider := range providers {
		if planned, ok := provider.(PlannedUpgrade); ok {
			upgrade = planned.Run
			info.Upgrade = &control.PlannedUpgrade{Version: planned.Version, ControlPlaneOnly: planned.ControlPlaneOnly}
			info.Features = append(slices.Clip(info.Features), control.Feature{Name: control.Upgrade})
		}
	}
	return func(ctx context.Context, r request) (reply, error) {
		switch {
		case r.Verb == wire.VerbInfo:
			return reply{Info: info}, nil
		case r.Verb == wire.VerbRunUpgrade && upgrade != nil:
			return reply{}, upgrade(ctx)
		}
		return serve(ctx, ref, r, providers...)
	}
}

// Serves reports whether a Handler with these providers would carry out a verb.
func Serves(ref Ref, name wire.Verb, providers ...any) bool {
	_, able := providerOf(ref, name, providers)
	return able != nil
}

func serve(ctx context.Context, ref Ref, r request, providers ...any) (reply, error) {
	v, able := providerOf(ref, r.Verb, providers)
	if able == nil {
		return reply{}, errors.ErrUnsupported
	}
	return v.call(able, ctx, ref, r)
}

func providerOf(ref Ref, name wire.Verb, providers []any) (verb, any) {
	for _, v := range verbs() {
		if v.name != name {
			continue
		}
		for _, provider := range providers {
			if able := find(provider, ref, v.ability); able != nil {
				return v, able
			}
		}
	}
	return verb{}, nil
}

package kubemark

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/deployers"
)

// The optional interfaces are the base's, with the hollow nodes' part added.

// withBase calls the base of ref, if that has the ability.
func withBase[Ability any](d deployer, ref deployers.Ref, call func(Ability, deployers.Ref) error) error {
	l, err := d.locate(ref)
	if err != nil {
		return err
	}
	able, ok := l.base.(Ability)
	if !ok {
		return fmt.Errorf("the base %s: %w", l.definition.Name, errors.ErrUnsupported)
	}
	return call(able, l.baseRef)
}

func ifSupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (d deployer) Binaries(ref deployers.Ref) (names []string) {
	_ = withBase(d, ref, func(base deployers.BinaryUser, ref deployers.Ref) error {
		names = base.Binaries(ref)
		return nil
	})
	if l, err := d.locate(ref); err == nil && l.upstream {
		names = append(names, upstreamBinary)
	}
	return names
}

func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) (checks []deployers.Check) {
	l, err := d.layout(ref)
	if err != nil {
		return []deployers.Check{{Name: "options", Detail: err.Error(), Remedy: "correct the options", Failed: true, Misused: true}}
	}
	if base, ok := l.base.(deployers.Preflighter); ok {
		checks = base.Preflight(ctx, l.baseRef, want)
	}
	if l.upstream {
		checks = append(checks, deployers.Check{
			Name:   "hollow kubelets",
			Detail: "each serves the kubelet API, and with it /var/log, on every interface and without authentication",
			Remedy: "use the upstream runtime only behind a firewall or in a network namespace",
		})
	}
	return checks
}

func (d deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	l, err := d.locate(ref)
	if err != nil {
		return err
	}
	if err = l.daemon().CollectLogs(ctx, dir); l.inPods {
		err = l.collectPodLogs(ctx, dir)
	}
	return errors.Join(err, ifSupported(withBase(d, ref, func(base deployers.LogCollector, ref deployers.Ref) error {
		return base.CollectLogs(ctx, ref, dir)
	})))
}

func (d deployer) Watch(ctx context.Context, ref deployers.Ref) error {
	l, err := d.locate(ref)
	if err != nil {
		return err
	}
	watchers, ctx := errgroup.WithContext(ctx)
	if base, ok := l.base.(deployers.Watcher); ok {
		watchers.Go(func() error { return base.Watch(ctx, l.baseRef) })
	}
	if !l.inBase() && !l.inPods {
		watchers.Go(func() error { return l.daemon().Watch(ctx) })
	}
	<-ctx.Done()
	return watchers.Wait()
}

func (d deployer) ListResources(ctx context.Context, ref deployers.Ref) (list []string, err error) {
	err = withBase(d, ref, func(base deployers.ResourceLister, ref deployers.Ref) (err error) {
		list, err = base.ListResources(ctx, ref)
		return err
	})
	return list, err
}

func (d deployer) Acquire(ctx context.Context, ref deployers.Ref) (lease *deployers.Lease, err error) {
	err = withBase(d, ref, func(base deployers.Leaser, ref deployers.Ref) (err error) {
		lease, err = base.Acquire(ctx, ref)
		return err
	})
	return lease, ifSupported(err)
}

func (d deployer) Renew(ctx context.Context, lease deployers.Lease) error {
	return d.withLeaser(func(base deployers.Leaser) error { return base.Renew(ctx, lease) })
}

func (d deployer) Release(ctx context.Context, lease deployers.Lease) error {
	return d.withLeaser(func(base deployers.Leaser) error { return base.Release(ctx, lease) })
}

// withLeaser takes any base that leases, since a Lease names its own server.
func (d deployer) withLeaser(call func(deployers.Leaser) error) error {
	for _, base := range d.bases {
		if leaser, ok := base.New(d.host).(deployers.Leaser); ok {
			return call(leaser)
		}
	}
	return fmt.Errorf("no base deployment takes leases: %w", errors.ErrUnsupported)
}

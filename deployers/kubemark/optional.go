package kubemark

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/deployers"
)

// These optional interfaces are the base's, with the hollow nodes' part added.

func (d deployer) Binaries(ref deployers.Ref) (names []string) {
	l, err := d.locate(ref)
	if err != nil {
		return nil
	}
	if base, ok := deployers.As[deployers.BinaryUser](l.base, l.baseRef); ok {
		names = base.Binaries(l.baseRef)
	}
	if l.upstream {
		names = append(names, upstreamBinary)
	}
	return names
}

func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) (checks []deployers.Check) {
	l, err := d.layout(ref)
	if err != nil {
		return []deployers.Check{{Name: "options", Detail: err.Error(), Remedy: "correct the options", Failed: true, Misused: true}}
	}
	if base, ok := deployers.As[deployers.Preflighter](l.base, l.baseRef); ok {
		checks = base.Preflight(ctx, l.baseRef, want)
	}
	if len(want.Images) > 0 && l.onLocal() && !l.inBase() {
		checks = append(checks, deployers.Check{
			Name: "images", Detail: "these hollow nodes would only simulate the pods of --image", Failed: true, Misused: true,
			Remedy: "use the builtin runtime without hollow-image, or a base with real nodes",
		})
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
	if base, ok := deployers.As[deployers.LogCollector](l.base, l.baseRef); ok {
		err = errors.Join(err, base.CollectLogs(ctx, l.baseRef, dir))
	}
	return err
}

func (d deployer) Watch(ctx context.Context, ref deployers.Ref) error {
	l, err := d.locate(ref)
	if err != nil {
		return err
	}
	watchers, ctx := errgroup.WithContext(ctx)
	if base, ok := deployers.As[deployers.Watcher](l.base, l.baseRef); ok {
		watchers.Go(func() error { return base.Watch(ctx, l.baseRef) })
	}
	if !l.inBase() && !l.inPods {
		watchers.Go(func() error { return l.daemon().Watch(ctx) })
	}
	<-ctx.Done()
	return watchers.Wait()
}

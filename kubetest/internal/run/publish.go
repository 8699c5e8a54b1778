package run

import (
	"context"
	"os"
	"path/filepath"
)

func (e *execution) stage(ctx context.Context, t task) error {
	r, err := e.resolve(ctx, t)
	if err != nil {
		return err
	}
	if r, err = e.fetcher(t).Stage(ctx, r, *e.Release.Stage); err == nil {
		e.binaries.set(r)
	}
	return err
}

func (e *execution) save(ctx context.Context, t task) error {
	r, err := e.resolve(ctx, t)
	if err != nil {
		return err
	}
	return e.fetcher(t).Save(ctx, r, e.clusters[0].entry.Ref.Kubeconfig(), *e.Release.Save)
}

// load takes the version and the kubeconfig from an earlier run's save.
func (e *execution) load(ctx context.Context, t task) error {
	if e.Release.Load == nil {
		return nil
	}
	r, kubeconfig, err := e.fetcher(t).Load(ctx, *e.Release.Load)
	if err != nil {
		return err
	}
	e.binaries.set(r)
	path := filepath.Join(e.journal.WorkDir(), "saved-kubeconfig")
	e.Clusters.Options = withOption(e.Clusters.Options, KubeconfigOption, path)
	return os.WriteFile(path, kubeconfig, 0o600)
}

func (e *execution) publish(ctx context.Context, t task) error {
	r, err := e.resolve(ctx, t)
	if err != nil {
		return err
	}
	return e.fetcher(t).Publish(ctx, r, *e.Release.Publish)
}

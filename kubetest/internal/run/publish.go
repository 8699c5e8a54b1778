package run

import "context"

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

func (e *execution) publish(ctx context.Context, t task) error {
	r, err := e.resolve(ctx, t)
	if err != nil {
		return err
	}
	return e.fetcher(t).Publish(ctx, r, *e.Release.Publish)
}

package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/bucket"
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

func (e *execution) checkBucket(ctx context.Context, _ task) error {
	return e.machine.Fetcher.Store.Ready(ctx)
}

func (e *execution) upload(ctx context.Context, t task) error {
	result := e.uploading
	transcript, err := os.Create(filepath.Join(e.journal.WorkDir(), "build-log.txt"))
	if err != nil {
		return err
	}
	if err := errors.Join(e.Transcript(transcript, Outcome{result, e.book.Path()}), transcript.Close()); err != nil {
		return err
	}
	run := bucket.Run{
		Job: e.Job, Dir: e.book.Path(), Files: e.book.Publishable, Transcript: transcript.Name(),
		Started: result.Started, Finished: time.Now(), Result: bucket.Failure, Metadata: result.Metadata,
	}
	switch result.Verdict {
	case events.VerdictPassed:
		run.Result = bucket.Success
	case string(events.Interrupted):
		run.Result = bucket.Aborted
	}
	where, err := bucket.Upload(ctx, e.machine.Fetcher.Store, *e.Upload, run)
	if err != nil {
		return fmt.Errorf("%w; the files are still in %s", err, e.book.Path())
	}
	t.host.Log.Warn("uploaded to " + where.String())
	return nil
}

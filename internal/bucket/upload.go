package bucket

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Result is a run's verdict in Prow's words.
type Result string

// The results that Prow knows.
const (
	Success Result = "SUCCESS"
	Failure Result = "FAILURE"
	Aborted Result = "ABORTED"
)

// Run is a finished run.
type Run struct {
	// ID tells the run from the others of its build. The commands that share a report share it.
	ID  string
	Job Job
	// Dir is the run directory. It is only read.
	Dir string
	// Files lists what to take from Dir, the most wanted first. With an error, those still go up.
	Files func(context.Context) ([]string, error)
	// Transcript is the file that holds what the console showed; "" is an empty log.
	Transcript        string
	Started, Finished time.Time
	Result            Result
	Metadata          map[string]string
}

type finished struct {
	Timestamp int64             `json:"timestamp"`
	Passed    bool              `json:"passed"`
	Result    Result            `json:"result"`
	Revision  string            `json:"revision,omitempty"`
	Metadata  map[string]string `json:"metadata,omitempty"`
}

// Upload puts a run below target in Prow's layout and returns its directory.
// finished.json comes last, and only if everything else arrived: dashboards take
// it to mean that the build is complete.
func Upload(ctx context.Context, store Store, target URL, run Run) (URL, error) {
	// Alone at first, so that a bucket that refuses us is one error and not thousands.
	places, err := claim(ctx, store, target, run)
	if err == nil {
		err = upload(ctx, store, target, places, run)
	}
	build := target.Join(places.build)
	if err != nil {
		return build, fmt.Errorf("upload to %s: %w (the files are still in %s)", build, err, run.Dir)
	}
	return build, nil
}

func upload(ctx context.Context, store Store, target URL, places layout, run Run) error {
	build := target.Join(places.build)
	err := errors.Join(
		putTranscript(ctx, store, build.Join("build-log.txt"), run.Transcript),
		putTree(ctx, store, build.Join("artifacts"), run),
	)
	if err != nil {
		return err
	}
	if places.link != "" {
		link := Object{URL: target.Join(places.link), ContentType: plainText, Metadata: map[string]string{"link": build.String()}}
		if err := store.Put(ctx, link, textOf(build.String())); err != nil {
			return err
		}
	}
	for _, dir := range places.latest {
		if err := PutText(ctx, store, target.Join(dir, "latest-build.txt"), places.id); err != nil {
			return err
		}
	}
	return putJSON(ctx, store, Object{URL: build.Join("finished.json")}, finished{
		Timestamp: run.Finished.Unix(), Passed: run.Result == Success, Result: run.Result,
		Revision: cmp.Or(run.Metadata["revision"], run.Job.commit()), Metadata: run.Metadata,
	})
}

func putJSON[T started | finished](ctx context.Context, store Store, object Object, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	object.ContentType, object.Mutable = "application/json", true
	return store.Put(ctx, object, textOf(string(data)+"\n"))
}

func putTranscript(ctx context.Context, store Store, at URL, path string) error {
	if path == "" {
		return PutText(ctx, store, at, "")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return PutFile(ctx, store, at, file)
}

// putTree goes on after a file has failed, since the others are still evidence,
// but not after so many that the store must be down.
func putTree(ctx context.Context, store Store, at URL, run Run) error {
	root, err := os.OpenRoot(run.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	names, unreadable := run.Files(ctx)
	var group errgroup.Group
	var failed, stored atomic.Int64
	group.SetLimit(Parallel)
	for _, name := range names {
		if ctx.Err() != nil || failed.Load() >= Parallel {
			break
		}
		group.Go(func() error {
			file, err := root.Open(name)
			if err == nil {
				defer file.Close()
				err = PutFile(ctx, store, at.Join(storable(name)), file)
			}
			if err != nil {
				failed.Add(1)
			} else {
				stored.Add(1)
			}
			return err
		})
	}
	err = group.Wait()
	if missing := len(names) - int(stored.Load()); missing > 0 {
		return fmt.Errorf("%d of %d files did not arrive: %w", missing, len(names), cmp.Or(err, context.Cause(ctx)))
	}
	return unreadable
}

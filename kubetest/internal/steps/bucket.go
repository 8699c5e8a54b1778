package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func usesBucket(j job.Job) bool {
	return j.Upload != nil || j.Release.Stage != nil || j.Release.Publish != nil || j.Release.Save != nil || j.Release.Load != nil
}

func checkBucket(store bucket.Store, timeouts job.Timeouts) runner.Runnable {
	return runner.Runnable{
		Name: "CheckBucket", Limit: timeouts.ForUpload(), Describe: runner.Does("look for credentials for the bucket"),
		Run: func(ctx context.Context, _ runner.Task) error { return store.Ready(ctx) },
	}
}

func stageBuild(build *cluster.Build, to *release.Staging) runner.Runnable {
	return runner.Runnable{
		Name:     "Stage",
		Describe: func() runner.Description { return runner.Description{Does: "copy the build to " + to.To.String()} },
		Run: func(ctx context.Context, t runner.Task) error {
			built, err := build.Resolve(ctx, t)
			if err != nil {
				return err
			}
			if built, err = build.Fetcher(t).Stage(ctx, built, *to); err == nil {
				build.Set(built)
			}
			return err
		},
	}
}

func passing(status runner.Status) bool { return !status.Failed }

func save(clusters []*cluster.Handle, to *bucket.URL, timeouts job.Timeouts) runner.Runnable {
	return runner.Runnable{
		Name: "Save Cluster State", Limit: timeouts.ForUpload(), If: passing,
		Describe: runner.Does("copy the kubeconfig and the version to %v", to),
		Run: func(ctx context.Context, t runner.Task) error {
			c := clusters[0]
			build, err := c.Build.Resolve(ctx, t)
			if err != nil {
				return err
			}
			return c.Build.Fetcher(t).Save(ctx, build, c.Ref().Kubeconfig(), *to)
		},
	}
}

func publish(build *cluster.Build, clusters []*cluster.Handle, to *bucket.URL, timeouts job.Timeouts) runner.Runnable {
	return runner.Runnable{
		Name: "Publish version", Limit: timeouts.ForUpload(), If: passing,
		Describe: runner.Does("if nothing failed, write the version to %v", to),
		Run: func(ctx context.Context, t runner.Task) error {
			tested, err := build.Resolve(ctx, t)
			if err != nil {
				return err
			}
			for _, c := range clusters {
				if c.Build == build && cluster.Differ(tested.Version, c.Version()) {
					const text = "%s is not published, since the cluster that passed runs %s; test a cluster of that version"
					return events.Classify(events.Usage, fmt.Errorf(text, tested.Version, c.Version()))
				}
			}
			return build.Fetcher(t).Publish(ctx, tested, *to)
		},
	}
}

// Upload copies the directory of a run that has ended.
type Upload struct {
	Store bucket.Store
	To    bucket.URL
	As    bucket.Job
	Limit runner.Limit
	// Result is how the run ended, and Transcript writes what the console showed of it.
	Result     events.Result
	Transcript func(io.Writer, events.Result) error
	// Report is Result together with the earlier commands on the cluster, as the files show it.
	Report  events.Result
	WorkDir string
}

// Runnable returns the step.
func (u Upload) Runnable() runner.Runnable {
	return runner.Runnable{Name: "Upload", Limit: u.Limit, Describe: runner.Does("copy the run directory to %v", &u.To), Run: u.run}
}

func (u Upload) run(ctx context.Context, t runner.Task) error {
	transcript, err := os.Create(filepath.Join(u.WorkDir, "build-log.txt"))
	if err != nil {
		return err
	}
	if err := errors.Join(u.Transcript(transcript, u.Result), transcript.Close()); err != nil {
		return err
	}
	run := bucket.Run{
		ID:  u.Report.Started.UTC().Format(time.RFC3339Nano),
		Job: u.As, Dir: t.Recorder.Path(), Files: t.Recorder.Publishable, Transcript: transcript.Name(),
		Started: u.Result.Started, Finished: time.Now(), Result: bucket.Failure, Metadata: u.Result.Metadata,
	}
	switch u.Report.Verdict {
	case events.VerdictPassed:
		run.Result = bucket.Success
	case string(events.Interrupted):
		run.Result = bucket.Aborted
	}
	where, err := bucket.Upload(ctx, u.Store, u.To, run)
	if err != nil {
		return err
	}
	t.Log.Warn("uploaded to " + where.String())
	return nil
}

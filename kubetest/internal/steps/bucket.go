package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func usesBucket(j job.Job) bool {
	return j.Upload != nil || j.Release.Stage != nil || j.Release.Publish != nil || j.Release.Save != nil || j.Release.Load != nil
}

func checkBucket(r *job.Run) runner.Step {
	return runner.Step{
		Name: "CheckBucket", Limit: r.Job.Timeouts.ForUpload(), Describe: runner.Does("look for credentials for the bucket"),
		Run: func(ctx context.Context, _ runner.Task) error { return r.Environment.Fetcher.Store.Ready(ctx) },
	}
}

func stage(r *job.Run) runner.Step {
	to := r.Job.Release.Stage
	return runner.Step{
		Name:     "Stage",
		Describe: func() runner.Description { return runner.Description{Does: "copy the build to " + to.To.String()} },
		Run: func(ctx context.Context, t runner.Task) error {
			built, err := r.Resolve(ctx, t, r.Build)
			if err != nil {
				return err
			}
			if built, err = r.Environment.FetcherFor(t).Stage(ctx, built, *to); err == nil {
				r.Build.Set(built)
			}
			return err
		},
	}
}

func save(r *job.Run) runner.Step {
	to := r.Job.Release.Save
	return runner.Step{
		Name: "Save Cluster State", Limit: r.Job.Timeouts.ForUpload(), If: func() bool { return !r.Failed() },
		Describe: runner.Does("copy the kubeconfig and the version to %v", to),
		Run: func(ctx context.Context, t runner.Task) error {
			c := r.Clusters[0]
			build, err := r.Resolve(ctx, t, c.Build)
			if err != nil {
				return err
			}
			return r.Environment.FetcherFor(t).Save(ctx, build, c.Ref().Kubeconfig(), *to)
		},
	}
}

func publish(r *job.Run) runner.Step {
	to := r.Job.Release.Publish
	return runner.Step{
		Name: "Publish version", Limit: r.Job.Timeouts.ForUpload(), If: func() bool { return !r.Failed() },
		Describe: runner.Does("if nothing failed, write the version to %v", to),
		Run: func(ctx context.Context, t runner.Task) error {
			build, err := r.Resolve(ctx, t, r.Build)
			if err != nil {
				return err
			}
			for _, c := range r.Clusters {
				if c.Build == r.Build && cluster.Differ(build.Version, c.Version()) {
					return events.Classify(events.Usage, fmt.Errorf("%s is not published, since the cluster that passed runs %s; test a cluster of that version", build.Version, c.Version()))
				}
			}
			return r.Environment.FetcherFor(t).Publish(ctx, build, *to)
		},
	}
}

// Upload copies the directory of a run that ended with result.
func Upload(r *job.Run, result events.Result) runner.Step {
	return runner.Step{
		Name: "Upload", Limit: r.Job.Timeouts.ForUpload(), Describe: runner.Does("copy the run directory to %v", r.Job.Upload),
		Run: func(ctx context.Context, t runner.Task) error {
			transcript, err := os.Create(filepath.Join(r.Journal.WorkDir(), "build-log.txt"))
			if err != nil {
				return err
			}
			if err := errors.Join(r.Transcript(transcript, result), transcript.Close()); err != nil {
				return err
			}
			run := bucket.Run{
				Job: r.Job.UploadAs, Dir: r.Path(), Files: r.Publishable, Transcript: transcript.Name(),
				Started: result.Started, Finished: time.Now(), Result: bucket.Failure, Metadata: result.Metadata,
			}
			switch result.Verdict {
			case events.VerdictPassed:
				run.Result = bucket.Success
			case string(events.Interrupted):
				run.Result = bucket.Aborted
			}
			where, err := bucket.Upload(ctx, r.Environment.Fetcher.Store, *r.Job.Upload, run)
			if err != nil {
				return fmt.Errorf("%w; the files are still in %s", err, r.Path())
			}
			t.Log.Warn("uploaded to " + where.String())
			return nil
		},
	}
}

package steps

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func builder(r *job.Run, t runner.Task) image.Builder {
	return image.Builder{CacheDir: r.Environment.Fetcher.CacheDir, Env: append(t.Env, r.Job.Env...), Log: t.Log, Output: t.Output}
}

// buildImages runs beside Up.
func buildImages(r *job.Run) runner.Step {
	var names []string
	for _, source := range r.Job.Images {
		names = append(names, source.Name+" from "+source.Path)
	}
	return runner.Step{
		Name: "BuildImages", Describe: runner.Does("build %s", strings.Join(names, ", ")),
		Run: func(ctx context.Context, t runner.Task) (err error) {
			r.Images, err = builder(r, t).Build(ctx, r.Job.Images)
			return err
		},
	}
}

// loadImages hands the images to a cluster's nodes or to a registry, and deletes the pods of those that have changed.
func loadImages(r *job.Run, c *cluster.Cluster) runner.Step {
	does := "give the images to the nodes"
	if r.Job.Registry != "" {
		does = "push the images to " + r.Job.Registry
	}
	return runner.Step{
		Name: "LoadImages", Limit: r.Job.Timeouts.ForUp(), Describe: runner.Does("%s", does),
		Run: func(ctx context.Context, t runner.Task) error {
			deliver := giveToNodes
			if r.Job.Registry != "" {
				deliver = push
			}
			images, err := deliver(ctx, r, t, c)
			if err != nil {
				return err
			}
			return applier(r, t, c).UseImages(ctx, images)
		},
	}
}

func giveToNodes(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster) (images []apply.Image, err error) {
	err = errors.ErrUnsupported
	if loader, ok := cluster.As[deployers.ImageLoader](c, t.Host); ok {
		err = loader.LoadImages(ctx, c.Ref(), r.Images)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, events.Classify(events.Usage, fmt.Errorf("%w: %w", NeedsRegistry(c.Deployer.Name), err))
	}
	for _, built := range r.Images {
		images = append(images, apply.Image{Name: built.Name, Digest: built.Digest})
	}
	return images, err
}

// NeedsRegistry is the fault of a job with images on a deployment that cannot load them.
func NeedsRegistry(deployment string) error {
	return fmt.Errorf("the %s deployer cannot load images; name a registry that its nodes can pull from with --image-registry", deployment)
}

func push(ctx context.Context, r *job.Run, t runner.Task, c *cluster.Cluster) (images []apply.Image, err error) {
	forNodes := builder(r, t)
	if forNodes.Arch, err = applier(r, t, c).Arch(ctx); err != nil {
		return nil, err
	}
	all, err := forNodes.Build(ctx, r.Job.Images)
	if err != nil {
		return nil, err
	}
	for _, built := range all {
		pushed, err := image.Push(ctx, built, r.Job.Registry)
		if err != nil {
			return nil, err
		}
		images = append(images, apply.Image{Name: built.Name, Digest: built.Digest, Pushed: pushed})
	}
	return images, nil
}

// awaitReplaced waits, on a kept cluster, for the workloads whose pods loadImages deleted.
func awaitReplaced(r *job.Run, c *cluster.Cluster) runner.Step {
	return runner.Step{
		Name: "AwaitPods", Describe: runner.Does("wait for the pods of images that have changed"),
		Run: func(ctx context.Context, t runner.Task) error {
			return usersFault(ctx, c, applier(r, t, c).AwaitReplaced(ctx, applyTimeout(c)))
		},
	}
}

// imageVariables tells commands what the cluster calls each image.
func imageVariables(r *job.Run, t runner.Task, c *cluster.Cluster) ([]string, error) {
	return applier(r, t, c).ImageEnv()
}

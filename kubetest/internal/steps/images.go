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

// Images are a job's, from their sources to the clusters.
type Images struct {
	sources []image.Source
	// registry, if set, is where they are pushed for clusters that cannot load them.
	registry string
	cacheDir string
	env      job.Env

	built []deployers.Image // by the last build
}

func (im *Images) builder(t runner.Task) image.Builder {
	return image.Builder{CacheDir: im.cacheDir, Env: append(t.Env, im.env...), Log: t.Log, Output: t.Output}
}

// ids returns the ID of each image of the last build, by its name.
func (im *Images) ids() map[string]string {
	ids := map[string]string{}
	for _, built := range im.built {
		ids[built.Name] = im.registry + built.Digest
	}
	return ids
}

// build runs beside Up.
func (im *Images) build() runner.Runnable {
	var names []string
	for _, source := range im.sources {
		names = append(names, source.Name+" from "+source.Path)
	}
	return runner.Runnable{
		Name: "BuildImages", Vital: true, Describe: runner.Does("build %s", strings.Join(names, ", ")),
		Run: func(ctx context.Context, t runner.Task) (err error) {
			im.built, err = im.builder(t).Build(ctx, im.sources)
			return err
		},
	}
}

// load hands the images to a cluster's nodes or to a registry, and deletes the pods of those that have changed.
func (im *Images) load(site *Site) runner.Runnable {
	does := "give the images to the nodes"
	if im.registry != "" {
		does = "push the images to " + im.registry
	}
	return runner.Runnable{
		Name: "LoadImages", Limit: site.Timeouts.ForUp(), Describe: runner.Does("%s", does),
		Run: func(ctx context.Context, t runner.Task) error {
			deliver := im.giveToNodes
			if im.registry != "" {
				deliver = im.push
			}
			images, err := deliver(ctx, t, site)
			if err != nil {
				return err
			}
			return site.applier(t).UseImages(ctx, images)
		},
	}
}

func (im *Images) giveToNodes(ctx context.Context, t runner.Task, site *Site) (images []apply.Image, err error) {
	c := site.Cluster
	err = errors.ErrUnsupported
	if loader, ok := cluster.As[deployers.ImageLoader](c, t.Host); ok {
		err = loader.LoadImages(ctx, c.Ref(), im.built)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, events.Classify(events.Usage, fmt.Errorf("%w: %w", NeedsRegistry(c.Deployer.Name), err))
	}
	for _, built := range im.built {
		images = append(images, apply.Image{Name: built.Name, Digest: built.Digest})
	}
	return images, err
}

// NeedsRegistry is the fault of a job with images on a deployment that cannot load them.
func NeedsRegistry(deployment string) error {
	return fmt.Errorf("the %s deployer cannot load images; name a registry that its nodes can pull from with --image-registry", deployment)
}

func (im *Images) push(ctx context.Context, t runner.Task, site *Site) (images []apply.Image, err error) {
	forNodes := im.builder(t)
	if forNodes.Arch, err = site.applier(t).Arch(ctx); err != nil {
		return nil, err
	}
	all, err := forNodes.Build(ctx, im.sources)
	if err != nil {
		return nil, err
	}
	for _, built := range all {
		pushed, err := image.Push(ctx, built, im.registry)
		if err != nil {
			return nil, err
		}
		images = append(images, apply.Image{Name: built.Name, Digest: built.Digest, Pushed: pushed})
	}
	return images, nil
}

// awaitReplaced waits, on a kept cluster, for the workloads whose pods load deleted.
func awaitReplaced(site *Site) runner.Runnable {
	return runner.Runnable{
		Name: "AwaitPods", Describe: runner.Does("wait for the pods of images that have changed"),
		Run: func(ctx context.Context, t runner.Task) error {
			return usersFault(ctx, site.Cluster, site.applier(t).AwaitReplaced(ctx, site.readyTime()))
		},
	}
}

// imageVariables tells commands what the cluster calls each image.
func imageVariables(t runner.Task, site *Site) ([]string, error) {
	return site.applier(t).ImageEnv()
}

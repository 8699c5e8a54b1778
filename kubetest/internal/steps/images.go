package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/podcover"
	"github.com/kubetest/kubetest/kubetest/internal/podimage"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Images are a job's, from their sources to the clusters.
type Images struct {
	sources []image.Source
	// registry, if set, is where they are pushed for clusters that cannot load them.
	registry string
	settings image.Builder
	env      job.Env
	// ofDeployer says that the deployer's own options name images too.
	ofDeployer bool

	// built is by the last build, and deployersKey stands for the deployer's images at that time.
	built        []deployers.Image
	deployersKey string

	// What the clusters that have ended leave for the verdict and the reports.
	mu       sync.Mutex
	usage    podimage.Usage
	profiles []string
	// forget is for the run directory's coverage.
	forget sync.Once
}

func newImages(j job.Job, clusters []*cluster.Handle, cacheDir string) *Images {
	im := &Images{sources: j.Images, registry: j.Registry, env: j.Env}
	im.settings = image.Builder{CacheDir: cacheDir, Cover: j.Tests.Cover && j.Registry == ""}
	if len(clusters) > 0 && (j.HasTests() || len(j.SetUp) > 0 || len(j.Images) > 0) {
		im.settings.Mirror = clusters[0].Ref().Options["registry-mirror"]
		reloader, ok := cluster.As[deployers.ImageReloader](clusters[0], deployers.Host{})
		im.ofDeployer = ok && reloader.HasImages(clusters[0].Ref())
	}
	return im
}

// exist reports whether there are images to build and load, apart from those that manifests ask for.
func (im *Images) exist() bool { return len(im.sources) > 0 || im.ofDeployer }

func (im *Images) builder(t runner.Task) image.Builder {
	b := im.settings
	b.Env, b.Log, b.Output = slices.Concat(t.Env, im.env), t.Log, t.Output
	return b
}

// ids returns the ID of each image of the last build, by its name.
func (im *Images) ids() map[string]string {
	ids := map[string]string{}
	for _, built := range im.built {
		ids[built.Name] = im.registry + built.Digest
	}
	if im.ofDeployer {
		ids["of the deployer's options"] = im.deployersKey
	}
	return ids
}

// build runs beside Up.
func (im *Images) build(sites []*Site) runner.Runnable {
	var names []string
	for _, source := range im.sources {
		names = append(names, source.Name+" from "+source.Origin())
	}
	step := runner.Runnable{Name: "BuildImages", Vital: true, Run: func(ctx context.Context, t runner.Task) (err error) {
		if im.built, err = im.builder(t).Build(ctx, im.sources); err != nil || !im.ofDeployer {
			return err
		}
		reloader, _ := cluster.As[deployers.ImageReloader](sites[0].Cluster, t.Host)
		im.deployersKey, err = reloader.ImagesKey(ctx, sites[0].Cluster.Ref())
		return err
	}}
	if len(names) > 0 {
		step.Describe = runner.Does("build %s", strings.Join(names, ", "))
	}
	return step
}

// load hands the images to a cluster's nodes or to a registry, and replaces the pods of those that have changed.
func (im *Images) load(site *Site) runner.Runnable {
	does := "give the images to the nodes"
	if im.registry != "" {
		does = "push the images to " + im.registry
	}
	return runner.Runnable{
		Name: "LoadImages", Limit: site.Timeouts.ForUp(), Describe: runner.Does("%s", does),
		Run: func(ctx context.Context, t runner.Task) error {
			if err := im.reload(ctx, t, site); err != nil || len(im.sources) == 0 {
				return err
			}
			site.images.loaded = true
			return im.deliver(ctx, t, site, im.builder(t), im.sources, im.built)
		},
	}
}

// reload brings the deployer's own images up to date, except that the job's keep their names.
func (im *Images) reload(ctx context.Context, t runner.Task, site *Site) error {
	reloader, ok := cluster.As[deployers.ImageReloader](site.Cluster, t.Host)
	if !ok || !im.ofDeployer {
		return nil
	}
	loaded, err := reloader.ReloadImages(ctx, site.Cluster.Ref())
	if err != nil {
		return err
	}
	var images []podimage.Image
	for _, own := range loaded {
		if !slices.ContainsFunc(im.sources, func(s image.Source) bool { return image.Canonical(s.Name) == image.Canonical(own.Name) }) {
			images = append(images, podimage.Image{Name: own.Name, Digest: own.Digest, Optional: true, Deployers: true})
		}
	}
	return im.use(ctx, t, site, images)
}

// deliver gives a cluster the images of sources. It builds them unless built has them for the nodes' architecture.
func (im *Images) deliver(
	ctx context.Context, t runner.Task, site *Site, b image.Builder, sources []image.Source, built []deployers.Image,
) error {
	pods, err := site.podImages(t)
	if err == nil {
		b.Arch, err = pods.Arch(ctx)
	}
	isForeign := func(i deployers.Image) bool { return b.Arch != "" && i.Arch != b.Arch }
	if err == nil && (built == nil || slices.ContainsFunc(built, isForeign)) {
		built, err = b.Build(ctx, sources)
	}
	if err == nil && im.registry == "" {
		err = giveToNodes(ctx, t, site, built)
	}
	if err != nil {
		return err
	}
	images := make([]podimage.Image, len(built))
	for i, one := range built {
		images[i] = podimage.Image{Name: one.Name, Digest: one.Digest, Optional: sources[i].Optional}
		if images[i].Pushed = site.images.tracker.Pushed(one.Name, one.Digest); images[i].Pushed == "" && im.registry != "" {
			if images[i].Pushed, err = pushImage(ctx, site.Cluster, one, im.registry); err != nil {
				return err
			}
		}
	}
	return im.use(ctx, t, site, images)
}

func giveToNodes(ctx context.Context, t runner.Task, site *Site, built []deployers.Image) error {
	c, named := site.Cluster, slices.Clone(built)
	for i, one := range built {
		named[i].Name = image.LocalName(one.Name, one.Digest)
		if one.Covered {
			site.images.covered[one.Name] = one
		}
	}
	if len(site.images.covered) > 0 {
		if err := podcover.Prepare(c.Ref()); err != nil {
			return err
		}
	}
	c.GiveKubeProxy(ctx, t)
	err := errors.ErrUnsupported
	if loader, ok := cluster.As[deployers.ImageLoader](c, t.Host); ok {
		err = loader.LoadImages(ctx, c.Ref(), named)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return events.Classify(events.Usage, fmt.Errorf("%w: %w", NeedsRegistry(c.Deployer.Name), err))
	}
	return err
}

// NeedsRegistry is the fault of a job with images on a deployment that cannot load them.
func NeedsRegistry(deployment string) error {
	return fmt.Errorf("the %s deployer cannot load images; name a registry that its nodes can pull from with --image-registry", deployment)
}

// imageVariables tells commands what the cluster calls each image.
func imageVariables(site *Site) ([]string, error) {
	return podimage.Variables(site.Cluster.Ref().StateDir)
}

// rewrite builds and delivers the images of the ko:// names in objects, and gives all images the names that they have on the cluster.
func (im *Images) rewrite(ctx context.Context, t runner.Task, site *Site, dir string, objects []*unstructured.Unstructured) error {
	b := im.builder(t)
	// A kept cluster's objects are compared before the images are loaded. A name that comes from the content can change no pod.
	for i, source := range im.sources {
		if !site.images.loaded && (im.registry != "" || strings.HasPrefix(source.Name, image.KoPrefix)) {
			if err := im.deliver(ctx, t, site, b, im.sources[i:i+1], im.built[i:i+1]); err != nil {
				return err
			}
		}
	}
	b.Dir = dir
	var sources []image.Source
	for _, name := range podimage.KoNames(objects) {
		if slices.ContainsFunc(im.sources, func(s image.Source) bool { return s.Name == name }) {
			continue
		}
		source, err := b.KoSource(ctx, name)
		if err != nil {
			return err
		}
		source.Optional = true // a manifest names it, so it cannot be missed by a wrong name
		sources = append(sources, source)
	}
	if len(sources) > 0 {
		if err := im.deliver(ctx, t, site, b, sources, nil); err != nil {
			return err
		}
	}
	site.images.tracker.Rewrite(objects)
	return nil
}

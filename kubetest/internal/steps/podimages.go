package steps

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/podcover"
	"github.com/kubetest/kubetest/kubetest/internal/podimage"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// gatherTime limits what is done about images when the work on a cluster is over, which no signal ends.
const gatherTime = 3 * time.Minute

// siteImages is what one cluster has of the job's images.
type siteImages struct {
	*Images
	tracker *podimage.Tracker
	// covered holds those that are built for coverage, by name.
	covered map[string]deployers.Image
	// loaded says that LoadImages has come to the cluster.
	loaded bool
}

func (im *Images) forNewCluster() siteImages {
	return siteImages{Images: im, tracker: podimage.NewTracker(), covered: map[string]deployers.Image{}}
}

func (site *Site) podImages(t runner.Task) (pods podimage.Cluster, err error) {
	c, ref := site.Cluster, site.Cluster.Ref()
	pods = podimage.Cluster{StateDir: ref.StateDir, Shared: site.isShared(), Workloads: site.applier(t), Log: t.Log}
	if resolver, ok := cluster.As[deployers.ImageResolver](c, t.Host); ok {
		pods.Resolve = func(ctx context.Context, node, image string) (string, error) {
			return resolver.ImageID(ctx, ref, node, image)
		}
	}
	if !c.Record().Cluster.NoAPI {
		pods.Client, err = kube.Client(ref.Kubeconfig())
	}
	return pods, err
}

// use follows images that a cluster has been given, until the work on it is over.
func (im *Images) use(ctx context.Context, t runner.Task, site *Site, images []podimage.Image) error {
	pods, err := site.podImages(t)
	if err != nil || len(images) == 0 {
		return err
	}
	if !site.images.tracker.Active() {
		site.AtEnd(func(ctx context.Context) { im.gather(ctx, t, site, pods) })
	}
	return site.images.tracker.Use(ctx, pods, images)
}

// prove comes before tests. Manifests may have brought images of their own by then.
func (im *Images) prove(site *Site) runner.Runnable {
	step := runner.Runnable{
		Name: "CheckImages",
		If:   func(runner.Status) bool { return site.images.tracker.Active() },
		Run: func(ctx context.Context, t runner.Task) error {
			pods, err := site.podImages(t)
			if err != nil {
				return err
			}
			im.forgetCoverage(site)
			ctx, stop := site.Cluster.Watch(ctx, t)
			defer stop()
			err = site.images.tracker.Prove(ctx, pods, site.readyTime())
			return usersFault(ctx, site.Cluster, events.Classify(events.ClassOf(err, events.Infrastructure), err))
		},
	}
	if im.exist() {
		step.Describe = runner.Does("see that every pod of these images runs what was built, and replace those that do not")
	}
	return step
}

// gather takes what a cluster's pods have run, before the cluster goes.
func (im *Images) gather(ctx context.Context, t runner.Task, site *Site, pods podimage.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, gatherTime)
	defer cancel()
	own := site.images
	site.images = im.forNewCluster()
	im.mu.Lock()
	defer im.mu.Unlock()
	own.tracker.AddTo(ctx, pods, &im.usage)
	if len(own.covered) == 0 {
		return
	}
	covered := slices.Collect(maps.Values(own.covered))
	profile, err := podcover.Collect(ctx, site.Cluster.Ref(), covered, site.WorkDir, im.builder(t).Env)
	if err != nil {
		complain(t, events.Infrastructure, "collect the coverage of the pods: "+err.Error())
	} else if profile != "" {
		im.profiles = append(im.profiles, profile)
	}
}

// forgetCoverage removes the profile of an earlier command in the run directory, so that whatever is there at the end is this one's.
func (im *Images) forgetCoverage(site *Site) {
	if len(site.images.covered) > 0 && site.Dir != "" {
		im.forget.Do(func() { _ = os.Remove(filepath.Join(site.Dir, rundir.CoverageFile)) })
	}
}

// report records what the pods ran. An unused image is a failure only if the tests have run, and they are the whole of them.
func (im *Images) report(t runner.Task, dir string, tested, whole bool) {
	if images := im.usage.Images(); len(images) > 0 {
		t.Recorder.Emit(events.Event{Images: images})
	}
	if wrong := im.usage.Wrong(); wrong != "" {
		complain(t, events.TestFailure, wrong)
	}
	switch unused := im.usage.Unused(); {
	case unused == "" || !tested:
	case whole:
		complain(t, events.TestFailure, unused+". Name it as the manifests do, or mark it optional: true")
	default:
		t.Noticef("%s", unused)
	}
	if len(im.profiles) == 0 || dir == "" {
		return
	}
	file := filepath.Join(dir, rundir.CoverageFile)
	profiles := im.profiles
	if _, err := os.Stat(file); err == nil {
		profiles = append(profiles, file)
	}
	if err := rundir.MergeCoverage(file, profiles...); err != nil {
		complain(t, events.Infrastructure, err.Error())
	}
}

func complain(t runner.Task, class events.Class, message string) {
	t.Recorder.Emit(events.Event{Problem: &events.Problem{Class: class, Message: message}})
}

package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

// Builder makes images for Linux. Only CacheDir is required. Several processes may share it.
type Builder struct {
	CacheDir string
	// Dir is where relative paths start.
	Dir string
	// Arch is the nodes' architecture. If it is empty, images are built for this machine's, and ready-made ones may have any.
	Arch string
	// Mirror is the URL of a registry from which every image is pulled, if it is not empty.
	Mirror string
	// Cover builds the Go programs for coverage, unless they belong to a dependency.
	Cover bool
	// Env is the environment for go and the container engine; nil is our own.
	Env []string
	// Log's Info is the step's progress.
	Log *slog.Logger
	// Output receives what commands print.
	Output io.Writer
}

// Build returns the image of each source, in order. A source that has not changed keeps its digest.
// Code that does not compile is a test failure, since it is the user's.
func (b Builder) Build(ctx context.Context, sources []Source) ([]deployers.Image, error) {
	b = b.withDefaults()
	images := make([]deployers.Image, len(sources))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, source := range sources {
		group.Go(func() (err error) {
			images[i], err = b.build(groupCtx, source)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), events.Classify(classOf(err), err))
	}
	return images, nil
}

func (b Builder) withDefaults() Builder {
	b.Log, b.Output = cmp.Or(b.Log, slog.New(slog.DiscardHandler)), cmp.Or(b.Output, io.Discard)
	if b.Env == nil {
		b.Env = os.Environ()
	}
	return b
}

// classOf never blames the user's code for a full disk, which a tool reports only in its output.
func classOf(err error) events.Class {
	if proc.OutOfSpace(err) {
		return events.Infrastructure
	}
	return events.ClassOf(err, events.Infrastructure)
}

func (b Builder) arch() string { return cmp.Or(b.Arch, runtime.GOARCH) }

func (b Builder) build(ctx context.Context, given Source) (deployers.Image, error) {
	s, err := given.locate(b.Dir)
	if err != nil {
		return deployers.Image{}, err
	}
	cache, err := openCache(ctx, b.CacheDir, s, b.arch(), fmt.Sprint(b.Cover))
	if err != nil {
		return deployers.Image{}, fmt.Errorf("use the cache (KUBETEST_CACHE moves it): %w", err)
	}
	defer cache.close()
	b.Log.Info("building " + s.Name)
	var image deployers.Image
	switch {
	case s.Go != "":
		image, err = b.fromGo(ctx, cache, s)
	case s.Dockerfile != "":
		image, err = b.fromDockerfile(ctx, cache, s)
	case s.Archive != "":
		image, err = b.fromArchive(ctx, cache, s.Archive)
	case s.Engine != "":
		image, err = b.fromEngine(ctx, cache, s.Engine)
	default:
		image, err = b.fromRegistry(ctx, cache, s.Pull)
	}
	if err == nil && b.Arch != "" && image.Arch != b.Arch {
		err = usage.Errorf("the image is for linux/%s, and the nodes run linux/%s", image.Arch, b.Arch)
	}
	if err != nil {
		return image, fmt.Errorf("build the image %s from %s: %w", s.Name, given.Origin(), err)
	}
	return image, nil
}

func (b Builder) getenv(name string) string {
	for _, entry := range slices.Backward(b.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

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
)

// Builder makes images for Linux. Only CacheDir is required. Several processes may share it.
type Builder struct {
	CacheDir string
	// Dir is where relative paths start.
	Dir string
	// Arch is the nodes' architecture; empty is this machine's.
	Arch string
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
	b.Arch, b.Log = cmp.Or(b.Arch, runtime.GOARCH), cmp.Or(b.Log, slog.New(slog.DiscardHandler))
	if b.Env == nil {
		b.Env = os.Environ()
	}
	images := make([]deployers.Image, len(sources))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, source := range sources {
		group.Go(func() (err error) {
			images[i], err = b.build(groupCtx, source)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), events.Classify(events.ClassOf(err, events.Infrastructure), err))
	}
	return images, nil
}

func (b Builder) build(ctx context.Context, s Source) (deployers.Image, error) {
	form, file, err := s.locate(b.Dir)
	if err != nil {
		return deployers.Image{}, err
	}
	cache, err := openCache(ctx, b.CacheDir, s.Name, file, s.Target, b.Arch)
	if err != nil {
		return deployers.Image{}, fmt.Errorf("use the cache (KUBETEST_CACHE moves it): %w", err)
	}
	defer cache.close()
	b.Log.Info("building " + s.Name)
	var image deployers.Image
	switch form {
	case goProgram:
		image, err = b.fromGo(ctx, cache, file, s.Target)
	case archive:
		image, err = b.fromArchive(ctx, cache, file)
	case dockerfile:
		image, err = b.fromDockerfile(ctx, cache, file)
	}
	if err != nil {
		return image, fmt.Errorf("build the image %s from %s: %w", s.Name, s.Path, err)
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

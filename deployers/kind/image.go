package kind

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/internal/retry"
	"github.com/kubetest/kubetest/signals/proc"
)

// The types of "kind build node-image".
const (
	fromSource = "source"
	fromURL    = "url"
)

// nodeImage is the image of the nodes, and where it comes from.
type nodeImage struct {
	name string
	// chosen says that the command line asked for it, so that it beats the configuration file.
	chosen bool
	// buildType and source are set if we must build it.
	buildType, source string
}

func chooseImage(ref deployers.Ref, want deployers.Spec) nodeImage {
	named := ref.Options[optionImage]
	switch {
	case want.BareNode:
		return nodeImage{name: cmp.Or(named, bareImage), chosen: named != ""}
	case want.SourceTree != "" && named != "":
		return nodeImage{name: named, chosen: true, buildType: fromSource, source: want.SourceTree}
	case want.SourceTree != "":
		return nodeImage{name: builtImage(ref), chosen: true, buildType: fromSource, source: want.SourceTree}
	case named != "":
		return nodeImage{name: named, chosen: true}
	case want.Version == "":
		return nodeImage{name: defaults.Image}
	case want.ReleaseURL != "" && semver.Prerelease(want.Version)+semver.Build(want.Version) != "":
		// Nobody publishes node images of pre-releases and CI builds.
		archive := want.ReleaseURL + "/kubernetes-server-linux-" + runtime.GOARCH + ".tar.gz"
		return nodeImage{name: builtImage(ref), chosen: true, buildType: fromURL, source: archive}
	}
	return nodeImage{name: "kindest/node:" + want.Version, chosen: want.VersionChosen}
}

// builtImage names an image that goes when its cluster does.
func builtImage(ref deployers.Ref) string { return "kubetest.invalid/node:" + ref.ID }

func builtUpgradeImage(ref deployers.Ref) string { return builtImage(ref) + "-upgrade" }

// builtMark exists if there may be a container that builds or unpacks an image.
func builtMark(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "built") }

func markBuilder(ref deployers.Ref) error { return os.WriteFile(builtMark(ref), nil, 0o600) }

// scratchLink leads to the temporary directory of a build, so that Down finds that of a run that was killed.
func scratchLink(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "scratch") }

func removeScratch(ref deployers.Ref) {
	if scratch, err := os.Readlink(scratchLink(ref)); err == nil && os.RemoveAll(scratch) == nil {
		_ = os.Remove(scratchLink(ref))
	}
}

func (d deployer) build(ctx context.Context, ref deployers.Ref, env []string, image nodeImage) error {
	if err := markBuilder(ref); err != nil {
		return err
	}
	if image.buildType == fromURL {
		// kind unpacks the server archive in the temporary directory, and leaves it there.
		// Docker must read it, so it goes under TMPDIR, which is how users of its snap name a place that it can.
		scratch, err := filepath.Abs(filepath.Join(cmp.Or(d.host.Getenv("TMPDIR"), ref.StateDir), "kubetest-build-"+ref.ID))
		if err != nil {
			return err
		}
		if err := os.Symlink(scratch, scratchLink(ref)); err != nil {
			return err
		}
		defer removeScratch(ref)
		if err := os.Mkdir(scratch, 0o700); err != nil {
			return err
		}
		env = append(slices.Clone(env), "TMPDIR="+scratch)
	}
	job := buildJob{Image: image.name, BaseImage: ref.Options[optionBaseImage], Type: image.buildType, Source: image.source}
	return delegate(ctx, d, buildRole, env, job, func(step string) { d.host.Log.Info(step) })
}

// qualified spells out the registry that Docker and Kubernetes imply, and Podman does not.
func qualified(image string) string {
	first, _, nested := strings.Cut(image, "/")
	switch {
	case !nested:
		return "docker.io/library/" + image
	case first == "localhost" || strings.ContainsAny(first, ".:"):
		return image
	}
	return "docker.io/" + image
}

func hasImage(ctx context.Context, engine kindnode.Engine, image string) bool {
	_, err := engine.Text(ctx, "image", "inspect", "--format", "{{.Id}}", image)
	return err == nil
}

// ensureImage pulls a missing node image. kind would, but could not say what to do when that fails.
func (d deployer) ensureImage(ctx context.Context, engine kindnode.Engine, image, option string) error {
	if hasImage(ctx, engine, qualified(image)) {
		return nil
	}
	d.host.Log.Info("pulling " + image)
	pull := engine.Command("pull", qualified(image))
	pull.Output = d.host.Output
	err := retry.Policy{Attempts: 3, Pause: time.Second}.Do(ctx, func(int) error { return proc.Run(ctx, pull) })
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("get the node image %s: %w\nkind publishes images for some versions only (see its release notes): "+
		"choose one of those, name an image with --option %s=NAME, or make one with --build", image, err, option)
}

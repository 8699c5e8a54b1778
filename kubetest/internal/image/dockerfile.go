package image

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

// fromDockerfile has the engine build under a name of ours, so that no image of the user's is
// replaced. That image stays in the engine, where it is the cache of the next build.
func (b Builder) fromDockerfile(ctx context.Context, c *cache, file string) (deployers.Image, error) {
	engine, err := b.engine()
	if err != nil {
		return deployers.Image{}, err
	}
	command := func(args ...string) proc.Command {
		return proc.Command{Path: engine, Name: filepath.Base(engine) + " " + args[0], Args: args, Env: b.Env, Output: b.Output, Leftovers: proc.KillGroup}
	}
	if _, err := proc.Text(ctx, command("version")); err != nil {
		return deployers.Image{}, err // no fault of the Dockerfile
	}
	tag := "localhost/kubetest-build:" + filepath.Base(c.dir)
	if err := proc.Run(ctx, command("build", "--platform=linux/"+b.Arch, "--tag="+tag, "--file="+file, filepath.Dir(file))); err != nil {
		return deployers.Image{}, events.Classify(events.TestFailure, err)
	}
	id, err := proc.Text(ctx, command("image", "inspect", "--format={{.Id}}", tag))
	if err != nil {
		return deployers.Image{}, err
	}
	return c.image(ctx, id, func() (content, error) {
		saved := filepath.Join(c.work(), "saved.tar")
		if err := proc.Run(ctx, command("save", "-o", saved, tag)); err != nil {
			return content{}, err
		}
		return b.readArchive(ctx, c, saved)
	})
}

// engine obeys the variables of kubebuilder's Makefile and of kind.
func (b Builder) engine() (string, error) {
	names := []string{"docker", "podman", "nerdctl", "finch"}
	if chosen := cmp.Or(b.getenv("CONTAINER_TOOL"), b.getenv("KIND_EXPERIMENTAL_PROVIDER")); chosen != "" {
		return chosen, nil
	}
	for _, name := range names {
		for _, dir := range filepath.SplitList(b.getenv("PATH")) {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", errors.New("a Dockerfile needs Docker, Podman or nerdctl; a Go main package, as in ./cmd:/manager, needs none")
}

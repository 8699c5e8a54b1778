package kind

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// LoadImages changes no pod: a node that is told to pull a loaded image asks itself for it.
func (d deployer) LoadImages(ctx context.Context, ref deployers.Ref, images []deployers.Image) error {
	engine, nodes, err := d.runningNodes(ctx, ref)
	if err != nil {
		return err
	}
	archives := make([]archive, len(images))
	for i, image := range images {
		if archives[i], err = readArchive(image.Archive, image.Name); err != nil {
			return err
		}
	}
	return d.load(ctx, engine, nodes, archives, nil)
}

// load puts archives into the nodes, and prepares them for the images that will come later.
func (d deployer) load(ctx context.Context, engine kindnode.Engine, nodes []kindnode.Node, archives []archive, later []string) error {
	registries := registriesOf(archives, later)
	return onEach(ctx, nodes, func(ctx context.Context, node kindnode.Node) error {
		if len(registries) > 0 {
			if err := proc.Run(ctx, d.onNode(engine, node.Name, "mirror.sh", registries...)); err != nil {
				return err
			}
		}
		for _, a := range archives {
			err := a.read(func(content io.Reader) error {
				command := d.onNode(engine, node.Name, "load.sh", append([]string{a.alias}, a.names...)...)
				command.Stdin = content
				return proc.Run(ctx, command)
			})
			if err != nil {
				return fmt.Errorf("load %s: %w", a.path, err)
			}
		}
		return nil
	})
}

func registriesOf(archives []archive, images []string) []string {
	images = slices.Clone(images)
	for _, a := range archives {
		images = append(append(images, a.names...), a.alias)
	}
	var registries []string
	for _, image := range images {
		if registry, _, _ := strings.Cut(fullName(image), "/"); image != "" && !slices.Contains(registries, registry) {
			registries = append(registries, registry)
		}
	}
	return registries
}

// onEach works on all nodes at once, and stops at the first failure.
func onEach(ctx context.Context, nodes []kindnode.Node, work func(context.Context, kindnode.Node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range nodes {
		group.Go(func() error { return work(ctx, node) })
	}
	return group.Wait()
}

func savedDir(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "saved-images") }

// archivesToLoad turns the option "load" into archives. Those that it makes are in savedDir.
func (d deployer) archivesToLoad(ctx context.Context, engine kindnode.Engine, ref deployers.Ref) ([]archive, error) {
	var archives []archive
	for i, item := range ref.Options.List(optionLoad) {
		file, image := item, ""
		if !isArchive(item) {
			file, image = filepath.Join(savedDir(ref), fmt.Sprintf("%d.tar", i)), item
			if err := os.MkdirAll(savedDir(ref), 0o700); err != nil {
				return nil, err
			}
			if err := save(ctx, engine, image, file); err != nil {
				return nil, fmt.Errorf("load %s: %w", item, err)
			}
		}
		a, err := readArchive(file, image)
		if err != nil {
			return nil, err
		}
		archives = append(archives, a)
	}
	return archives, nil
}

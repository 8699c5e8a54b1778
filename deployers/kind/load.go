package kind

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// imageSource is an archive that is made and read only if a node lacks it.
type imageSource struct {
	// key changes with its content.
	key  string
	open func() (archive, error)
}

func newImageSource(name, content string, open func() (archive, error)) imageSource {
	return imageSource{fmt.Sprintf("%x", sha256.Sum256([]byte(name+" "+content))), sync.OnceValues(open)}
}

// LoadImages changes no pod: a node that is told to pull a loaded image asks itself for it.
func (d deployer) LoadImages(ctx context.Context, ref deployers.Ref, images []deployers.Image) error {
	engine, nodes, err := d.runningNodes(ctx, ref)
	if err != nil {
		return err
	}
	var sources []imageSource
	for _, image := range images {
		sources = append(sources, newImageSource(image.Name, image.Digest, func() (archive, error) {
			return readArchive(image.Archive, image.Name)
		}))
	}
	if _, err := d.load(ctx, engine, nodes, sources, nil); err != nil {
		return err
	}
	if !slices.ContainsFunc(images, func(image deployers.Image) bool { return image.Covered }) {
		return nil
	}
	dir := path.Join(kindnode.SharedMount, filepath.Base(ref.CoverDir()))
	return onEach(ctx, nodes, func(ctx context.Context, node kindnode.Node) error {
		return proc.Run(ctx, d.onNode(engine, node.Name, "cover.sh", dir, deployers.CoverMount))
	})
}

// HasImages implements deployers.ImageReloader, for the option "load".
func (deployer) HasImages(ref deployers.Ref) bool { return len(ref.Options.List(optionLoad)) > 0 }

// ImagesKey implements deployers.ImageReloader.
func (d deployer) ImagesKey(ctx context.Context, ref deployers.Ref) (key string, err error) {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if err != nil {
		return "", err
	}
	sources, _, err := sourcesToLoad(ctx, engine, ref)
	for _, source := range sources {
		key += source.key[:16]
	}
	return key, err
}

// ReloadImages implements deployers.ImageReloader.
func (d deployer) ReloadImages(ctx context.Context, ref deployers.Ref) ([]deployers.Image, error) {
	engine, nodes, err := d.runningNodes(ctx, ref)
	if err != nil {
		return nil, err
	}
	sources, remove, err := sourcesToLoad(ctx, engine, ref)
	if err != nil {
		return nil, err
	}
	defer remove()
	return d.load(ctx, engine, nodes, sources, nil)
}

// ImageID implements deployers.ImageResolver.
func (d deployer) ImageID(ctx context.Context, ref deployers.Ref, node, image string) (string, error) {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if err != nil {
		return "", err
	}
	_, digest, _ := strings.Cut(image, "@")
	return proc.Text(ctx, d.onNode(engine, node, "load.sh", "id", digest))
}

// load gives the nodes the images that they lack, and prepares them for those that will come later. It returns all of the sources' images.
func (d deployer) load(
	ctx context.Context, engine kindnode.Engine, nodes []kindnode.Node, sources []imageSource, later []string,
) (images []deployers.Image, err error) {
	err = onEach(ctx, nodes, func(ctx context.Context, node kindnode.Node) error {
		loaded, err := d.loadNode(ctx, engine, node.Name, sources, later)
		if node == nodes[0] {
			images = loaded
		}
		return err
	})
	return images, err
}

func (d deployer) loadNode(
	ctx context.Context, engine kindnode.Engine, node string, sources []imageSource, later []string,
) ([]deployers.Image, error) {
	var images []deployers.Image
	var lacking []imageSource
	names := slices.Clone(later)
	for _, source := range sources {
		answer, err := proc.Text(ctx, d.onNode(engine, node, "load.sh", "find", source.key))
		if err != nil {
			return nil, err
		}
		if answer != "" {
			images = append(images, loadedImages(answer)...)
			continue
		}
		a, err := source.open()
		if err != nil {
			return nil, err
		}
		lacking, names = append(lacking, source), append(append(names, a.names...), a.alias)
	}
	for _, image := range images {
		names = append(names, image.Name)
	}
	// It is done every time, since a user's script may have written the registries' settings anew.
	if registries := registriesOf(names); len(registries) > 0 {
		if err := proc.Run(ctx, d.onNode(engine, node, "mirror.sh", registries...)); err != nil {
			return nil, err
		}
	}
	for _, source := range lacking {
		a, _ := source.open() // as above
		err := a.read(func(content io.Reader) error {
			command := d.onNode(engine, node, "load.sh", append([]string{"import", source.key, a.alias}, a.names...)...)
			command.Stdin = content
			answer, err := proc.Text(ctx, command)
			images = append(images, loadedImages(answer)...)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("load %s: %w", a.path, err)
		}
	}
	return images, nil
}

// loadedImages reads the answer of load.sh.
func loadedImages(answer string) (images []deployers.Image) {
	for line := range strings.Lines(answer) {
		if name, id, found := strings.Cut(strings.TrimSpace(line), " "); found {
			images = append(images, deployers.Image{Name: name, Digest: id})
		}
	}
	return images
}

func registriesOf(images []string) (registries []string) {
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

// sourcesToLoad reads the option "load". remove deletes the archives that have been saved from the engine by then.
func sourcesToLoad(ctx context.Context, engine kindnode.Engine, ref deployers.Ref) (sources []imageSource, remove func(), err error) {
	saved := filepath.Join(ref.StateDir, fmt.Sprint("saved-images-", os.Getpid()))
	for i, item := range ref.Options.List(optionLoad) {
		var content string
		var open func() (archive, error)
		if isArchive(item) {
			file := fromFirstDir(ref, item)
			content, err = digestOfFile(file)
			open = func() (archive, error) { return readArchive(file, "") }
		} else {
			content, err = engine.Text(ctx, "image", "inspect", "--format={{.Id}}", item)
			open = func() (archive, error) {
				return saveImage(ctx, engine, item, filepath.Join(saved, fmt.Sprint(i, ".tar")))
			}
		}
		if err != nil {
			return nil, nil, fmt.Errorf("load %s: %w", item, err)
		}
		sources = append(sources, newImageSource(item, content, open))
	}
	return sources, func() { _ = os.RemoveAll(saved) }, nil
}

func saveImage(ctx context.Context, engine kindnode.Engine, image, file string) (archive, error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return archive{}, err
	}
	if err := save(ctx, engine, image, file); err != nil {
		return archive{}, fmt.Errorf("load %s: %w", image, err)
	}
	return readArchive(file, image)
}

// fromFirstDir gives a relative path the meaning that it had for the first command on the cluster.
func fromFirstDir(ref deployers.Ref, file string) string {
	link := filepath.Join(ref.StateDir, "first-dir")
	if here, err := os.Getwd(); err == nil {
		_ = os.Symlink(here, link) // it exists after the first time
	}
	if dir, err := os.Readlink(link); err == nil && !filepath.IsAbs(file) {
		return filepath.Join(dir, file)
	}
	return file
}

func digestOfFile(file string) (string, error) {
	opened, err := os.Open(file)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, opened)
	return fmt.Sprintf("%x", hash.Sum(nil)), errors.Join(err, opened.Close())
}

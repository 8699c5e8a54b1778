package image

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

const (
	ociIndex = "index.json"
	maxImage = 32 << 30
)

var errTooLarge = errors.New("it unpacks to more than 32 GiB")

// fromArchive knows a layout by its index, which holds the digests of all the rest.
func (b Builder) fromArchive(ctx context.Context, c *cache, file string) (deployers.Image, error) {
	digest, err := digestOfFile(ctx, cmp.Or(indexIn(file), file))
	if err != nil {
		return deployers.Image{}, usage.Errorf("read it as an archive of docker save or an OCI layout: %w", err)
	}
	return c.image(ctx, digest, func() (content, error) { return b.readArchive(ctx, c, file) })
}

// indexIn returns the index of an OCI layout, or "" if dir is none.
func indexIn(dir string) string {
	if index := filepath.Join(dir, ociIndex); exists(index) {
		return index
	}
	return ""
}

// readArchive takes the image out of what "docker save" wrote, or out of an OCI layout, packed or not.
func (b Builder) readArchive(ctx context.Context, c *cache, file string) (content, error) {
	image, err := b.openArchive(ctx, c, file)
	if err != nil {
		return content{}, usage.Errorf("read it as an archive of docker save or an OCI layout: %w", err)
	}
	return readImage(ctx, image, c.work())
}

// readImage stores an image's layers in dir, uncompressed, and checks them against its configuration.
func readImage(ctx context.Context, image v1.Image, dir string) (content, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return content{}, err
	}
	if config.OS != "linux" {
		return content{}, usage.Errorf("the image is for %s/%s, and the nodes run linux", config.OS, config.Architecture)
	}
	read := content{arch: config.Architecture}
	if read.config, err = image.RawConfigFile(); err != nil {
		return content{}, err
	}
	layers, err := image.Layers()
	if err != nil {
		return content{}, err
	}
	room := &limitedCopier{ctx, maxImage}
	for _, packed := range layers {
		l, err := newLayer(dir, func(w io.Writer) error {
			files, err := uncompressed(packed)
			if err != nil {
				return err
			}
			return errors.Join(room.copy(w, files), files.Close())
		})
		if err != nil {
			return content{}, err
		}
		read.layers = append(read.layers, l)
	}
	if !slices.Equal(read.diffIDs(), config.RootFS.DiffIDs) {
		return content{}, usage.Errorf("its layers do not match their digests; save the image again")
	}
	return read, nil
}

// uncompressed has the library look at this layer's own bytes. By itself it takes all layers of an archive to be like the first.
func uncompressed(l v1.Layer) (io.ReadCloser, error) {
	inspected, err := partial.CompressedToLayer(perhapsCompressed{l})
	if err != nil {
		return nil, err
	}
	return inspected.Uncompressed()
}

type perhapsCompressed struct{ v1.Layer }

func (l perhapsCompressed) Compressed() (io.ReadCloser, error) { return l.Uncompressed() }

func (b Builder) openArchive(ctx context.Context, c *cache, file string) (v1.Image, error) {
	if indexIn(file) != "" {
		return b.openLayout(file, c.name)
	}
	file, err := gunzip(ctx, file, c.work())
	if err != nil {
		return nil, err
	}
	manifest, err := tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(file) })
	if err != nil {
		dir := filepath.Join(c.work(), "layout")
		if err := untar(ctx, file, dir); err != nil {
			return nil, err
		}
		if indexIn(dir) == "" {
			return nil, errors.New("it holds neither manifest.json nor " + ociIndex)
		}
		return b.openLayout(dir, c.name)
	}
	if len(manifest) == 1 {
		return tarball.ImageFromPath(file, nil)
	}
	var tags []string
	for _, entry := range manifest {
		for _, text := range entry.RepoTags {
			if tag, err := name.NewTag(text); err == nil && sameName(text, c.name) {
				return tarball.ImageFromPath(file, &tag)
			}
			tags = append(tags, text)
		}
	}
	return nil, fmt.Errorf("it holds %d images %v, and none is named %s", len(manifest), tags, c.name)
}

// sameName knows that Podman files a local "app:dev" as "localhost/app:dev".
func sameName(stored, wanted string) bool {
	return stored == "localhost/"+withTag(wanted) || Canonical(stored) == Canonical(wanted)
}

func (b Builder) openLayout(dir, imageName string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	return b.choose(index, imageName)
}

// choose descends to the one image that is for the nodes, going by its name if there are several.
func (b Builder) choose(index v1.ImageIndex, imageName string) (v1.Image, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	forArch := func(arch string) []v1.Descriptor {
		return slices.DeleteFunc(slices.Clone(manifest.Manifests), func(d v1.Descriptor) bool {
			return d.Platform != nil && !d.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: arch})
		})
	}
	candidates := forArch(b.arch())
	if len(candidates) == 0 {
		candidates = forArch("") // whether it fits the nodes is for Build to say
	}
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(d v1.Descriptor) bool {
			stored := cmp.Or(d.Annotations["io.containerd.image.name"], d.Annotations["org.opencontainers.image.ref.name"])
			return !sameName(stored, imageName) && (stored != "" || d.Platform == nil)
		})
	}
	if len(candidates) == 0 {
		return nil, fmt.Errorf("of its %d images none is %s for linux/%s", len(manifest.Manifests), imageName, b.arch())
	}
	if chosen := candidates[0]; !chosen.MediaType.IsIndex() {
		return index.Image(chosen.Digest)
	}
	if index, err = index.ImageIndex(candidates[0].Digest); err != nil {
		return nil, err
	}
	return b.choose(index, imageName)
}

// gunzip returns file, or an uncompressed copy of it in dir.
func gunzip(ctx context.Context, file, dir string) (string, error) {
	opened, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	plain, err := gzip.NewReader(bufio.NewReader(opened))
	if errors.Is(err, gzip.ErrHeader) {
		return file, nil
	} else if err != nil {
		return "", err
	}
	copied, err := newLayer(dir, func(w io.Writer) error { return (&limitedCopier{ctx, maxImage}).copy(w, plain) })
	return copied.file, err
}

// untar writes the regular files of an archive below dir, and nowhere else.
func untar(ctx context.Context, file, dir string) error {
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for entries, room := tar.NewReader(opened), (&limitedCopier{ctx, maxImage}); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
			return err
		}
		to, err := root.Create(header.Name)
		if err != nil {
			return err
		}
		if err := errors.Join(room.copy(to, entries), to.Close()); err != nil {
			return err
		}
	}
}

// limitedCopier stops with its context, and when all its copies together are too large.
type limitedCopier struct {
	ctx  context.Context
	left int64
}

func (l *limitedCopier) copy(to io.Writer, from io.Reader) error {
	for l.left >= 0 {
		n, err := io.CopyN(to, from, 16<<20)
		l.left -= n
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err := cmp.Or(err, l.ctx.Err()); err != nil {
			return err
		}
	}
	return errTooLarge
}
